"""Files that are left out unless they are named outright."""

import re

SECRET = "likely a secret; name it outright to load it"
BINARY = "binary"
VERSION_CONTROL = frozenset({".git", ".hg", ".svn", ".bzr", ".jj", "_darcs", "CVS"})

_SECRET_NAME = re.compile(
    r"""(?:^|/)(?:
      (?:[^/]*\.)?env(?:rc)?(?<!^env)(?<!/env) | \.env[.\-_](?!example$|sample$|template$|dist$)[^/]*
    | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]* | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf
    | \.htpasswd | \.git-credentials | \.?credentials(?:\.(?:json|toml|ya?ml))? | \.vault-token
    | \.?secrets?\.(?:json|toml|ya?ml|ini) | \.dev\.vars | \.kube/config | kubeconfig
    | \.docker/config\.json | \.ssh/[^/]+ | \.gnupg/.+
    | [^/]*\.(?:p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfstate\.backup|tfvars)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_KEY_FILE = re.compile(r"\.(?:pem|key|crt|asc|json)$", re.IGNORECASE)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
_BINARY_SUFFIXES = tuple(
    ".pyc .pyo .so .dll .dylib .exe .o .a .obj .lib .class .jar .wasm .whl .png .jpg .jpeg .gif "
    ".webp .ico .icns .bmp .tif .tiff .mp3 .mp4 .mov .wav .ogg .flac .webm .woff .woff2 .ttf .otf "
    ".sqlite .sqlite3 .parquet .npy .npz .safetensors .gguf .ds_store".split()
)


def by_name(name: str) -> str | None:
    """The reason to leave out a file of that name, if there is one."""
    if name.lower().endswith(_BINARY_SUFFIXES):
        return BINARY
    return SECRET if _SECRET_NAME.search(name) else None


def by_content(name: str, head: bytes) -> str | None:
    """The reason to leave out a key file. A log or a program that only holds a key is kept."""
    found = (
        _PRIVATE_KEY.search(head) if _KEY_FILE.search(name) else _PRIVATE_KEY.match(head.lstrip())
    )
    return SECRET if found else None
