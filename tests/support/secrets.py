"""Secrets for tests, and a search for them."""

# Made up, and assembled here so that no scanner takes this file for a leak.
TOKEN = "ghp" + "_" + "Zq81" * 9
PASSWORD = "plum-Orchard-7714"
KEY = (
    "-----BEGIN RSA PRIVATE"
    + " KEY-----\n"
    + ("MIIEow" + "Ab3x" * 14 + "\n") * 3
    + "-----END RSA PRIVATE KEY-----"
)


def stored_anywhere(home, secret):
    forms = [secret.encode(), secret.lower().encode(), "".join(filter(str.isalnum, secret.lower())).encode()]
    return [
        file
        for file in home.rglob("*")
        if file.is_file() and any(form in file.read_bytes() for form in forms)
    ]
