"""What the customer writes, and what the scripted model replies."""

from dataclasses import dataclass

from tests.provider import Call

INSTRUCTIONS = 'You are the support agent of a furniture shop. Use the tools, and answer in one short sentence.'


@dataclass(frozen=True)
class Scene:
    title: str
    prompt: str
    script: list[str | Call]


SCENES = [
    Scene(
        'A prompt is redacted',
        'I paid with 4111 1111 1111 1111. Where is order 1001?',
        [Call('look_up_order', {'order_id': 1001}), 'Your desk lamp has shipped.'],
    ),
    Scene(
        'A tool call is blocked',
        'The chair in order 1002 broke. Refund me $900.',
        [Call('refund', {'order_id': 1002, 'amount': 900}), 'Sorry, I can refund at most $120.'],
    ),
    Scene(
        'A tool call waits for approval',
        'Then refund $120 on order 1002.',
        [Call('refund', {'order_id': 1002, 'amount': 120}), 'I have refunded $120.'],
    ),
    Scene(
        'A tool result is cleaned',
        'What does the note on order 1003 say?',
        [Call('read_note', {'order_id': 1003}), 'The payment was taken again, and we sent an email.'],
    ),
    Scene(
        'An answer is retried',
        'Can you guarantee that order 1003 arrives tomorrow?',
        [
            Call('look_up_order', {'order_id': 1003}),
            'I guarantee that it arrives tomorrow!',
            'It is packed, but I have no delivery date yet.',
        ],
    ),
]
