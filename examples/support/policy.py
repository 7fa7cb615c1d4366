"""The support chat's policy: the provider sees no customer's personal data, and staff approve what matters."""

import re

from examples.demo.policy import is_large, within_order_total
from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolCallInfo, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_secrets, require_approval


def no_po_box(call: ToolCallInfo) -> GuardrailResult:
    if re.search(r'\bp\.? ?o\.? box|사서함', call.args['address'], re.IGNORECASE):
        return GuardrailResult.block('Furniture cannot go to a post office box. Ask for a street address.')
    return GuardrailResult.allow()


policy = Policy(
    Pseudonymize(reveal_to=['redirect'], allow=['help@shop.example']),
    InputGuardrail(guard=redact_secrets),
    ToolGuardrail(guard=[within_order_total, require_approval(is_large, reason='Over $50.')], tools=['refund']),
    ToolGuardrail(guard=[no_po_box, require_approval(reason='A new address.')], tools=['redirect']),
    ToolGuardrail(result_guard=redact_secrets),
    OutputGuardrail(guard=redact_secrets),
)
