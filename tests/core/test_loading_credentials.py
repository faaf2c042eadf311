import io
import json
import zipfile

import pytest

TOKEN = "aB3" * 12
KUBECONFIG = "apiVersion: v1\nclusters:\n- name: a\nkind: Config\nusers:\n- name: a\n  user: {}\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  url: aHVudGVy\n"
DEPLOYMENT = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n"

BY_NAME = """
application_default_credentials.json .azure/accessTokens.json .azure/msal_token_cache.json
.azure/service_principal_entries.json .aws/sso/cache/0a1b.json .aws/cli/cache/0a1b.json
credentials.ini .terraform.d/credentials.tfrc.json .terraformrc terraform.rc secrets.prod.yaml
secrets-staging.json prod.secrets.toml dev_credentials.yml kubeconfig.yaml eu.kubeconfig
.config/gcloud/access_tokens.db .config/gcloud/legacy_credentials/me/adc.json .oci/config
.config/containers/auth.json .databrickscfg .snowflake/connections.toml .snowsql/config
.dbt/profiles.yml .config/rclone/rclone.conf .m2/settings.xml .gradle/gradle.properties
.cargo/credentials.toml .gem/credentials .composer/auth.json .config/pypoetry/auth.toml
.cache/huggingface/token .kaggle/kaggle.json .codex/auth.json .claude/.credentials.json
.gemini/oauth_creds.json .config/github-copilot/apps.json firefox/logins.json firefox/key4.db
.dev.vars.production secrets.prod.yaml.bak
"""
CREDENTIALS = dict.fromkeys([*BY_NAME.split(), "Default/Login Data"], "canary") | {
    "secrets/db_password.txt": "hunter\n",
    "secrets/prod/smtp": "hunter\n",
    "secrets/stripe.yaml": "api_key: hunter\n",
    "secrets/db_passphrase": "correct horse battery\n",
    "github_token": TOKEN,
    ".vault_pass.txt": "hunter2\n",
    "token.json": json.dumps({"refresh_token": TOKEN}),
    "php/auth.json": json.dumps({"github-oauth": {"github.com": TOKEN}}),
    "dbt/profiles.yml": "shop:\n  outputs:\n    dev:\n      password: hunter\n",
    "ci/settings.xml": "<settings><server><password>hunter</password></server></settings>",
    "android/gradle.properties": "signing.password=hunter\n",
    ".config/new-tool/config.yaml": f"access-token: {TOKEN}\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:hunter@example.com/simple\n",
    "NuGet.Config": '<add key="ClearTextPassword" value="hunter" />',
    ".bundle/config": '---\nBUNDLE_GEMS__EXAMPLE__COM: "me:hunter"\n',
    "backup/age": "# created: today\nAGE-SECRET" + "-KEY-1QQQ\n",
    "backup/azure.json": json.dumps({"appId": "a", "password": "b", "tenant": "c"}),
    ".newtoolrc": f"api_key = {TOKEN}\n",
    "backup/aws": "[default]\r\naws_access_key_id = a\r\n\r\naws_secret_access_key = b\r\n",
    "backup/docker.json": json.dumps({"auths": {"r.io": {"auth": "eDp5"}}}, indent=1),
    "backup/google.json": json.dumps({"client_id": "a", "type": "authorized_user"}),
    "backup/export.csv": "name,url,username,password\na,b,c,d\n",
    "k8s/eu.cluster": KUBECONFIG,
    "k8s/windows.txt": KUBECONFIG.replace("\n", "\r\n").encode("utf-16"),
    "k8s/db.yaml": "\ufeff# The database\n" + SECRET,
    "k8s/all.yml": f"{DEPLOYMENT}---\n{SECRET}",
    "k8s/db.json": json.dumps({"kind": "Secret", "stringData": {"url": "x"}}),
    "k8s/list": "apiVersion: v1\nitems:\n- data:\n    a: eA==\n  kind: Secret\nkind: List\n",
    "k8s/long.yaml": f"apiVersion: v1\ndata:\n  a: {TOKEN * 999}\nkind: Secret\n",
}
CODE = """
secrets.py credentials.go secrets/manager.py secrets/index.js docs/secrets.md kubeconfig.go
.env.example .env.local.example secrets.example.yaml credentials.schema.json .aws/deploy.sh
credentials/provider.ts docs/kubeconfig.rst token.c
"""
ORDINARY = dict.fromkeys(CODE.split(), f'token="{TOKEN}"\n') | {
    "secrets/README": "Put one value in each file.\n",
    "secrets/package.json": '{\n  "name": "secrets"\n}\n',
    ".aws/config": "[default]\nregion = eu-west-1\n",
    "locales/auth.json": json.dumps({"password": "Passwort", "token": "Ihr Token"}),
    "design/tokens.json": json.dumps({"blue": "#0000ff"}),
    "compose.yaml": "services:\n  db:\n    environment:\n      PASSWORD: hunter2\n",
    ".gitlab-ci.yml": "variables:\n  POSTGRES_PASSWORD: postgres\n  TOKEN: $CI_JOB_TOKEN\n",
    "gradle.properties": "org.gradle.caching=true\n",
    "profiles.yml": "dev:\n  password: \"{{ env_var('PASSWORD') }}\"\n",
    "docs/kubernetes.md": f"# Secrets\n\n```yaml\n{SECRET}```\n",
    "manifests.py": f'MANIFEST = """\n{SECRET}"""\n',
    "chart/db.yaml": SECRET.replace("aHVudGVy", "{{ .Values.url | b64enc }}"),
    "k8s/gateway.yaml": "refs:\n- kind: Secret\n  name: a\n---\nkind: ConfigMap\ndata:\n  a: b\n",
    "k8s/external-secret.yaml": "kind: ExternalSecret\nspec:\n  data:\n  - secretKey: a\n",
    "bin/rotate-secrets": "#!/bin/sh\ntoken=abc123\n",
    "docs/passwords.txt": "Some prose.\n" * 99 + 'password = "hunter2"\n',
    "sparse.ini": "[a]\n" + "\n\nb = c\n" * 999,
    "audit.jsonl": '{"kind": "Secret", "data": {"a": "b"}}\n' * 2,
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def secrets(reply):
    return {row["source"].split("!/")[-1] for row in reply["skipped"] if "secret" in row["reason"]}


@pytest.mark.parametrize("packed", [False, True])
def test_credentials_are_skipped_and_reported_and_nothing_else(ws, project, packed):
    files = CREDENTIALS | ORDINARY
    if packed:
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, as_bytes(content))
        files = {"home.zip": stream.getvalue()}
    write(project, files)
    reply = ws.load("t", path=".")
    assert secrets(reply) == CREDENTIALS.keys()
    assert reply["documents"] == len(ORDINARY)


@pytest.mark.parametrize(
    ("folder", "name", "content"),
    [
        (".aws", "sso/cache/0a1b.json", "canary"),
        (".aws", "config", "[profile a]\nsso_token = hunter\n"),
        (".azure", "accessTokens.json", "canary"),
        ("secrets", "smtp", "hunter\n"),
    ],
)
def test_the_loaded_folder_counts_as_part_of_the_name(ws, tmp_path, folder, name, content):
    write(tmp_path / folder, {name: content, "notes.md": "Some notes."})
    assert secrets(ws.load("t", path=tmp_path / folder)) == {name}


def test_credentials_that_are_named_outright_are_loaded(ws, project):
    files = {"db.yaml": SECRET, "secrets/smtp": "hunter\n", ".terraformrc": "canary"}
    write(project, files)
    assert ws.load("t", path=list(files))["documents"] == len(files)
