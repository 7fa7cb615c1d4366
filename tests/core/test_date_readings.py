import pytest

from handrail.chain.date_readings import readings_of

READINGS = {
    '1986-04-12': [
        *['April 12, 1986', 'Apr. 12th 1986', '12th of April 1986', '12-APR-86', "12 Apr '86", '12Apr1986'],
        *['1986년 4월 12일', '86년4월12일', '1986년도 04월 12', '19860412', '860412', '1986. 4. 12', '86/4/12'],
    ],
    '1986-04-13': ['04/13/1986', '13.04.1986', '4/13/86', '04131986', '13041986'],
    '1986-04-04': ['04/04/1986'],
    '1986-08-01': ['August 1st, 1986'],
    '1986-09-02': ['Sept 2 1986'],
    '2001-10-12': ['20011012'],
    '1986-04-12 1986-12-04': ['04/12/1986', '4.12.86', '04121986'],
    '1915-04-12 2015-04-12': ['15년 4월 12일'],
    '': ['April 12', '4월 12일', '4/12', '1986', '1986412', '1986-02-30', 'Smarch 12 1986', '19860412 1', ''],
}


@pytest.mark.parametrize(('text', 'dates'), [(text, dates) for dates, texts in READINGS.items() for text in texts])
def test_a_spelling_has_every_reading_that_is_a_date(text, dates):
    assert sorted(map(str, readings_of(text))) == dates.split()
