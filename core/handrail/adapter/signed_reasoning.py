"""Keeps signed parts valid. A signature covers the part's text and all that came before it."""

from collections.abc import Iterable, Sequence

from handrail.adapter.parts import DROP, Edits, Outcome, Part


def signed_after_an_edit(parts: Iterable[Part], edits: Edits) -> list[Part]:
    """The signed parts that follow an edited one. Their signatures are void."""
    void, is_edited = [], False
    for part in parts if edits else ():
        if is_edited and part.signature is not None:
            void.append(part)
        is_edited = is_edited or part.ref in edits
    return void


def drop_signed(parts: Sequence[Part], outcome: Outcome, *, has_diverged: bool) -> None:
    """Drop each signed part of a response that a guard objected to, and those that depend on it.

    The provider still needs them within the run, so they are set aside. `has_diverged` says that an earlier part was.
    """
    unsigned_edits = {part.ref: DROP for part in parts if part.signature is None and part.ref in outcome.edits}
    void = {part.ref for part in signed_after_an_edit(parts, unsigned_edits)}
    for part in parts:
        if part.signature is not None and (has_diverged or part.ref in outcome.edits or part.ref in void):
            has_diverged = True
            outcome.edits[part.ref] = DROP
            if part.ref not in void:
                outcome.set_aside.append(part.ref)
