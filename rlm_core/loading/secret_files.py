"""Recognising files of credentials, by their paths and by their formats."""

import re
from functools import lru_cache

_SETTINGS = r"json|toml|ya?ml|ini|cfg|conf|config|properties|xml|csv"
_ENVIRONMENT = r"prod|production|live|stage|staging|dev|development|local|test|qa|uat"
# Paths that are enough by themselves, in lower case.
_SECRET_NAME = re.compile(
    rf"""/(?:
      \.env[.\-_](?!(?:[^/]*\.)?(?:example|sample|template|dist)$)[^/]*
    | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]* | [._]netrc | \.?terraform\.?rc | \.dev\.vars(?:\.\w+)?
    | \.(?:npmrc|pypirc|pgpass|my(?:login)?\.cnf|htpasswd|git-credentials|vault-token|s3cfg|boto
          |dockercfg|databrickscfg|authinfo|msmtprc|secrets?|rclone\.conf)
    | pgpass\.conf | rclone\.conf | kaggle\.json | client_secret[^/]*\.json
    | \.?credentials(?:[-_.](?:{_ENVIRONMENT}))?
    | (?:[^/]*\.|(?:{_ENVIRONMENT}|default|application_default)[-_])?(?:secrets?|credentials|creds)
      (?:[-_](?:{_ENVIRONMENT})|\.(?!example|sample|template|dist|schema)[\w-]+)?\.(?:{_SETTINGS})
    | (?:[^/]*[-_.])?kubeconfig(?:[-_.](?:{_ENVIRONMENT}))?(?:\.(?:{_SETTINGS}))?
    # Password stores of browsers.
    | login\ data(?:\ for\ account)?(?:-journal)? | logins(?:-backup)?\.json | key[34]\.db
    | (?:cookies|signons)\.sqlite | (?:default|network|profile\ \d+)/(?:cookies|web\ data)
    # Ordinary names, in the folder of a tool.
    | \.ssh/[^/]+ | (?:\.gnupg|\.password-store|\.aws/\w+/cache|\.oci/sessions|\.subversion/auth)/.+
    | gcloud/(?:legacy_credentials/.+|\w+\.db) | \.azure/\w*(?:token|principal)\w*\.(?:json|bin)
    | \.(?:kube|oci|snowsql)/config | \.docker/config\.json
    | (?:gh|github-copilot)/(?:hosts|apps)\.(?:yml|json)
    | \.m2/settings(?:-security)?\.xml | \.gradle/gradle\.properties | \.dbt/profiles\.yml
    | \.?snowflake/connections\.toml | \.?huggingface/(?:stored_)?tokens?
    | (?:\.[^/]+|composer|containers|pypoetry|opencode)/(?:auth|oauth_creds)\.(?:json|toml)
    )$
    | \.(?:env|envrc|flaskenv|renviron|key|p12|pfx|jks|keystore|keyring|keychain(?:-db)?|ppk|kdbx
          |tfstate|tfvars|tfvars\.json)$
    | accesskeys\.csv$""",
    re.VERBOSE,
)

# Other names only raise a suspicion, which the content settles. Code and docs are never suspect.
_DATA_FILE = re.compile(
    rf"/\.?[^/.]+$|\.(?:{_SETTINGS}|{_ENVIRONMENT}|cnf|txt|token|secret|pass|password)$"
)
_EXAMPLE = re.compile(r"example(?!\.(?:com|org|net))|sample|template|schema")
_SECRETS_FOLDER = r"/\.?(?:secrets?|credentials|creds)/(?:[^/]+/)?[^/]+$"
_MEANT_FOR_SECRETS = (
    r"(?:secret|credential|creds)s?(?![a-z])[^/]*$|/\.[^/]+(?:rc|\.conf)$"
    r"|/\.(?:aws|azure|oci|snowflake|config/[^/]+)/[^/]+$"
    r"|/(?:profiles\.yml|settings\.xml|gradle\.properties|nuget\.config|connections\.toml)$"
)
_TELLING_NAME = r"(?:secret|token|pass(?:word|wd|phrase)?|key|(?<![a-z])o?auth)s?(?![a-z])[^/]*$"
_HIDDEN = r"/\.(?!github/)|/(?:appdata|application support)/"
_FIELD = (
    rb'(?:pass(?:word|wd|phrase)?|pwd|secret(?:[_-]key|key")?|token|auth|(?:api|access|private)[_-]?key)'
    rb"""["']?[ \t]*+(?:[:=]|>(?=[^<\s]{1,200}+</)|(?<=" )value=)[ \t]*+["']?"""
    rb"(?!(?:true|false|null|none|read|write)\b|https?:|env[.:(])"
)
_WORD = rb"""\w[^\s"']*+(?! \w)"""
_RANDOM = rb"""(?=[\w+/])(?=[^\s"'<]{0,200}?\d)[!#-&(-;=-~]{%d}"""
# Where a file is, and what it must then hold. The less the place says, the more the content must.
_SUSPECTS = [
    (re.compile(place), re.compile(content))
    for place, content in [
        (rf"(?={_SECRETS_FOLDER}).*{_TELLING_NAME}", rb"\A.++\s*+\Z"),
        (_SECRETS_FOLDER, rb"\A\S{4,}+\s*+\Z|" + _FIELD + _WORD),
        (_MEANT_FOR_SECRETS, rb"://[\w.-]*+:\w[^\s/@]*+@|" + _FIELD + _WORD),
        (_TELLING_NAME, rb"\A(?![\[{<])\S{6,}+\s*+\Z|" + _FIELD + _RANDOM % 6),
        (_HIDDEN, _FIELD + _RANDOM % 20),
    ]
]
_LONGEST_NOTE = 1024  # A longer .txt file is taken for a document.
_ONE_OBJECT = rb'\{(?=\s*+")(?!.*+\n\{)'  # JSON, but not a log in JSON Lines.
# Formats that say what they are, whatever the file is called.
_CREDENTIAL_FORMAT = re.compile(
    _ONE_OBJECT
    + rb"""(?s:.*?)"(?:auths"\s*:\s*\{\s*"|(?:http-basic|git(?:hub|lab)-oauth)"\s*:\s*\{\s*"[\w-]+\.
          |type"\s*:\s*"authorized_user"|password":\ ?"[^"]++",\s*+"tenant")
    | (?>\#.*+\s++)*+age-secret-key-1 | (?:---\s++)?(?:bundle_.*+\n)*?bundle_\w+__\w+:\ "[^\s":/]++:\w
    | \[[\w .-]++\]\r?\n(?:(?:[\w\[\#;\r].*+)?\n)*?aws_secret_access_key\ *=\ *\w
    | \$ansible_vault; | (?:"?\w+"?,){0,2}"?url"?,"?username"?,"?password\b
    # A Kubernetes Secret so long that its `kind`, which kubectl prints last, is out of sight.
    | apiversion:\ v1\r?\ndata:(?>\r?\n\ \ [\w.-]++:\ [a-z0-9+/=]++)++\Z""",
    re.VERBOSE,
)
_KIND = re.compile(rb"""kind"?: *["']?(secret|config)["']?(?=\s*?[\n,}#]|\s*\Z)""")
_NOT_YAML = re.compile(rb"^(?![\s#-]|[\w.]+:\s|[\w.]*:?\Z)", re.MULTILINE)
_KUBERNETES_CREDENTIALS = {
    b"secret": rb"""[\s"](?:string)?data"?:\s*+(?>#.*\s++|\{\s*+)*+"?[\w.-]++"?: *+["']?[^\s"'{$<]""",
    b"config": rb"""[\s"]users"?:\s*+[-\[]\s*+[{\w]""",
}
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


def has_secret_name(name: str) -> bool:
    """Whether a path is that of a well-known file of credentials."""
    return bool(_SECRET_NAME.search(_plain_path(name)))


def holds_credentials(name: str, head: bytes) -> bool:
    """Whether a file that starts so is one of credentials. A log or a program that has some is not."""
    path = _plain_path(name)
    head = head.replace(b"\0", b"")  # As good as decoding, for the ASCII in UTF-16.
    if re.search(_KEY, head) if _KEY_FILE.search(path) else _ONLY_A_KEY.match(head):
        return True
    if _EXAMPLE.search(path.rpartition("/")[2]):
        return False
    text = head.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    script_or_prose = text.startswith(b"#!") or (
        path.endswith(".txt") and len(text) > _LONGEST_NOTE
    )
    suspects = _SUSPECTS if _DATA_FILE.search(path) and not script_or_prose else []
    found = (
        _CREDENTIAL_FORMAT.match(text)
        or _is_kubernetes_credential(text)
        or any(place.search(path) and content.search(text) for place, content in suspects)
    )
    return bool(found)


@lru_cache(1 << 15)
def _plain_path(name: str) -> str:
    """The end of a path, in lower case and without the marks of a copy."""
    *folders, last = name.lower().split("/")[-5:]
    return "/".join(["", *folders, _COPY.sub("", last.lstrip("#"))])


def _is_kubernetes_credential(text: bytes) -> bool:
    """Whether a text is YAML or JSON with a kubeconfig's users or a Secret's values."""
    if not _KIND.search(text) or (not re.match(_ONE_OBJECT, text) and _NOT_YAML.search(text)):
        return False
    return any(
        re.search(_KUBERNETES_CREDENTIALS[kind], manifest)
        for manifest in text.split(b"\n---")
        for kind in set(_KIND.findall(manifest))
    )
