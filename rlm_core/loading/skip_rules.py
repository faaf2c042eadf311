"""Files that are left out unless they are named outright."""

import re

SECRET = "likely a secret; to load it, name the file itself"
BINARY = "binary"
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj", "_darcs", "CVS"})

_SECRET_NAME = re.compile(
    r"""(?:^|/)(?:
      [^/]*\.(?:env|envrc|flaskenv|renviron) | \.env[.\-_](?!example$|sample$|template$|dist$)[^/]*
    | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]* | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf
    | \.htpasswd | \.git-credentials | \.vault-token | \.s3cfg | \.boto | \.dockercfg | \.dev\.vars
    | \.?credentials(?:\.(?:json|toml|ya?ml|csv))? | [^/]*accesskeys\.csv | client_secret[^/]*\.json
    | \.secrets? | \.?secrets?\.(?:json|toml|ya?ml|ini) | \.kube/config | kubeconfig | gh/hosts\.yml
    | \.docker/config\.json | \.ssh/[^/]+ | \.gnupg/.+
    | [^/]*\.(?:key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars|tfvars\.json)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
# What editors, file managers and people add to the name of a copy.
_COPY = re.compile(
    r"(?:[~#]|\.(?:bak|backup|old|orig|save|swp|\d+)|(?: -)? copy(?: \d+)?| ?\(\d+\))+$",
    re.IGNORECASE,
)
_KEY_FILE = re.compile(r"\.(?:pem|crt|asc|json)$", re.IGNORECASE)
_KEY = rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY"
_ONLY_A_KEY = re.compile(
    rb"[\s\x80-\xff]*+(?>(?:#|Bag Attr|Key Attr|localKeyID|friendlyName)[^\n]*+\s++)*+" + _KEY
)
_BINARY_SUFFIXES = tuple(
    ".pyc .pyo .so .dll .dylib .exe .o .a .obj .lib .class .jar .wasm .whl "
    ".ico .icns .mp3 .mp4 .mov .wav .ogg .flac .webm .woff .woff2 .ttf .otf "
    ".au .aif .aiff .pkl .pickle .npy .npz .safetensors .gguf .ds_store".split()
)


def by_name(name: str) -> str | None:
    """The reason to leave out a file of that name, if there is one."""
    if name.lower().endswith(_BINARY_SUFFIXES):
        return BINARY
    *folders, last = name.split("/")[-3:]
    return (
        SECRET
        if _SECRET_NAME.search("/".join([*folders, _COPY.sub("", last.lstrip("#"))]))
        else None
    )


def by_content(name: str, head: bytes) -> str | None:
    """The reason to leave out a key file. A log or a program that only holds a key is kept."""
    head = head.replace(b"\0", b"")  # As good as decoding, for the ASCII in UTF-16.
    found = (
        re.search(_KEY, head) if _KEY_FILE.search(_COPY.sub("", name)) else _ONLY_A_KEY.match(head)
    )
    return SECRET if found else None
