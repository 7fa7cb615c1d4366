from handrail.adapter import Part


def parts(*described):
    """Parts whose refs are their positions. Each is `(kind, value, *other fields)`; a bare string is the user's."""
    return [Part(ref, *(('user', each) if isinstance(each, str) else each)) for ref, each in enumerate(described)]


def signed(text, signature):
    return 'reasoning', text, '', '', signature
