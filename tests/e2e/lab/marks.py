"""A marked value for credentials and bootstrap data, which must show up nowhere."""
import base64

MARK = "MarkedSecret0451"


def spellings(secret):
    """Plain, and in base64 at each of the three alignments."""
    return [secret, *(base64.b64encode(b"." * shift + secret.encode()).decode()[4:-4] for shift in range(3))]


def assert_no_secret(lab, *texts):
    for secret in MARK, *lab.plane.tokens.values():
        assert not [form for form in spellings(secret) if form in "".join(texts)]
