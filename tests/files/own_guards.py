"""An application's own objects, which the test policies name by `module:attribute`."""

import asyncio

from handrail import GuardrailResult, ToolBlocked
from handrail_detectors import JudgeAnswer

NOT_A_GUARD = 7


def no_shouting(text):
    return not text.isupper()


def must_cite(text: str) -> GuardrailResult:
    return GuardrailResult.allow() if '[1]' in text else GuardrailResult.retry('Cite a source.')


def is_production(call):
    return call.args['env'] == 'prod'


async def ask(prompt):
    return JudgeAnswer('It has an equals sign.', '=' in prompt.text)


def shorter_than(limit: int, *, sizes: tuple[int, ...] = (), anything=None):
    def short_enough(text):
        return len(text) < limit

    short_enough.options = {'sizes': sizes, 'anything': anything}
    return short_enough


class NeverEmpty:
    def __call__(self, text):
        return bool(text)


def crashes(text):
    raise KeyError(text)


def chatty(text):
    print('thinking aloud')
    return True


def quotes(text):
    return GuardrailResult.block(f'Not this: {text}')


def raises_a_block(call):
    raise ToolBlocked(call.name, 'Never.')


def answers_nothing(text):
    return None


_running = 0


async def at_most_three_at_once(text):
    global _running
    _running += 1
    await asyncio.sleep(0.001)
    at_once, _running = _running, _running - 1
    return GuardrailResult.replace(str(at_once)) if at_once > 3 else at_once < 3
