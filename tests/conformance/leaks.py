"""Searches everything that runs leave behind."""

import logging

from tests.conformance.support import TRACE_OF_MARKER
from tests.conformance.surfaces import text_of


class LeakSearch:
    """Turns on every recorder: the driver's surfaces, tracing with content, and logs at DEBUG."""

    def __init__(self, driver, spans, caplog):
        driver.watched, driver.tracing = True, 'content'
        caplog.set_level(logging.DEBUG)
        self._provider, self._spans, self._caplog = driver.provider, spans, caplog

    def find(self, *outcomes, pattern=TRACE_OF_MARKER):
        """An excerpt from each surface that holds the pattern."""
        surfaces = [surface for outcome in outcomes for surface in outcome.surfaces.items()]
        surfaces.append(('requests', self._provider.sent.decode()))
        surfaces.append(('logs', self._caplog.text + text_of([record.exc_info for record in self._caplog.records])))
        for span in self._spans():
            surfaces.append(('guardrail spans' if span.name.startswith('guardrail ') else 'sdk spans', span.to_json()))
        matches = ((name, pattern.search(text)) for name, text in surfaces)
        return {name: hit.string[max(hit.start() - 300, 0) : hit.end() + 40] for name, hit in matches if hit}
