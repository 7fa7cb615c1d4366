"""Searches everything that runs leave behind."""

import json
import logging

from tests.conformance.support import TRACE_OF_MARKER
from tests.conformance.surfaces import text_of


class LeakSearch:
    """Turns on every recorder: the driver's surfaces, tracing with content, and logs at DEBUG."""

    def __init__(self, driver, spans, caplog):
        driver.watched, driver.tracing = True, 'content'
        caplog.set_level(logging.INFO, 'anthropic')  # This client, below any SDK, logs whole requests at DEBUG.
        caplog.set_level(logging.DEBUG)
        self._provider, self._spans, self._caplog = driver.provider, spans, caplog

    def find(self, *outcomes, pattern=TRACE_OF_MARKER):
        """An excerpt from each surface that holds the pattern."""
        surfaces = [surface for outcome in outcomes for surface in outcome.surfaces.items()]
        surfaces.append(('requests', '\n'.join(map(_without_signed_blocks, self._provider.requests))))
        surfaces.append(('logs', self._caplog.text + text_of([record.exc_info for record in self._caplog.records])))
        for span in self._spans():
            surfaces.append(('guardrail spans' if span.name.startswith('guardrail ') else 'sdk spans', span.to_json()))
        matches = ((name, pattern.search(text)) for name, text in surfaces)
        return {name: hit.string[max(hit.start() - 300, 0) : hit.end() + 40] for name, hit in matches if hit}


def _without_signed_blocks(request):
    """What a provider signed may go back to it. Once accepted, it is known to be the provider's own text."""
    if request.api != 'messages' or request.refused_for:
        return request.raw.decode()
    unsigned = [block for _, block in request.blocks if block['type'] not in ('thinking', 'compaction')]
    return json.dumps({**request.body, 'messages': unsigned}, ensure_ascii=False)
