"""What is masked and what is left, as plain text, in JSON, and in JSON within JSON. All secrets here are invented."""

import base64
import json
import random
import re
import string

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span

from asz_agent.privacy.redaction import Masker
from asz_collector.ingest import otlp_masking

MASKER = Masker()
ALPHANUMERIC, HEX = string.ascii_letters + string.digits, "0123456789abcdef"

# § stands for the secret.
PASSWORD_PLACES = """\
DB_PASSWORD=§
export PGPASSWORD='§'
MYSQL_PWD=§ mysql shop
SMTP_PASS="§"
DB_PASSWORD_PROD=§
  POSTGRES_PASSWORD: §
  - REDIS_PASSWORD=§
password = "§"
password: str = "§"
spring.datasource.password=§
{"user": "ada", "password": "§"}
{'clientSecret': '§'}
connect(host="db", passwd="§")
'password' => '§',
os.environ["DB_PASSWORD"] = "§"
DBPASS=§
password:\t§
define('DB_PASSWORD', '§');
machine example.org login ada password §
password := "§"
<password>§</password>
<add key="SmtpPassword" value="§" />
- name: DB_PASSWORD\\n  value: §
{"name": "DB_PASSWORD", "value": "§"}
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={SQL};Uid=sa;Pwd=§;
host=db password=§ dbname=shop
jdbc:postgresql://db/shop?user=app&password=§&ssl=true
postgres://app:§@db/shop
redis://:§@cache:6379
smtp://ada@example.org:§@mail
login --password § --verbose
login --password=§
["login", "--password", "§"]
curl -s -u ada:§ https://example.org
mysql -u root -p§ shop
sshpass -p '§' ssh host
docker login -u ada -p § registry
redis-cli -h cache -a § ping
CREATE USER app WITH PASSWORD '§';
PASSWORD=${DB_PASSWORD:-§}
PASS=§
auth: { user: 'ada', pass: '§' }
builder.password("§")
ConvertTo-SecureString "§" -AsPlainText
psk="§"
process.env.DB_PASSWORD || '§'
#define WIFI_PASSWORD "§"
config.setPassword("§");
requests.get(url, auth=("ada", "§"))
**Password:** `§`
| DB_PASSWORD | § |
root:§@tcp(db:3306)/shop
sqlcmd -S db -U sa -P § -Q go
ldapsearch -x -w § -b dc=shop
openssl pkcs12 -passout pass:§ -export
{\\n  "Name": "prod/db",\\n  "SecretString": "§",\\n  "VersionStages": ["AWSCURRENT"]\\n}
aws secretsmanager create-secret --name db --secret-string § --region eu-west-1
{\\n  "Name": "/shop/dsn",\\n  "Type": "SecureString",\\n  "Value": "§",\\n  "Version": 3\\n}
{"Value": "§", "Name": "/shop/dsn", "Type": "SecureString"}
Parameter:\\n  Name: /shop/dsn\\n  Type: SecureString\\n  Value: §\\n  Version: 1
{"Name": "/shop/db/password", "Type": "String", "Value": "§"}
{"ParameterKey": "DbPassword", "ParameterValue": "§"}
aws ssm put-parameter --name /shop/dsn --value '§' --type SecureString
[{"name": "DB_PASSWORD", "slotSetting": false, "value": "§"}, {"name": "REGION", "value": "westeurope"}]
{"id": "https://shop.vault.azure.net/secrets/dsn/1", "name": "dsn", "tags": {"value": "none"}, "value": "§"}
{"passwords": [{"name": "password2", "value": "§"}], "username": "shop"}
{"dsn": {"sensitive": true, "type": "string", "value": "§"}, "zone": {"sensitive": false, "value": "eu-west-1a"}}
{"logins": {"sensitive": true, "type": ["object", {"ada": "string"}], "value": {"ada": "§"}}}
{"db_password": {"sensitive": false, "type": "string", "value": "§"}}
apiVersion: v1\\nkind: Secret\\nmetadata:\\n  name: db\\nstringData:\\n  dsn: §\\ntype: Opaque
db.example.org:5432:shop:app:§
\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K=§
DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=§
\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"§"\x1b[0m\x1b[1;39m,
{&quot;password&quot;:&quot;§&quot;}
Server\\u003ddb;Password\\u003d§;Encrypt\\u003dtrue
next=%2Flogin%3Fuser%3Dada%26password%3D§%26lang%3Den"""
KEY_PLACES = """\
SHOP_API_KEY=§
STRIPE_KEY=§
GITHUB_TOKEN=§
SECRET_KEY_BASE=§
aws_secret_access_key = §
aws configure set aws_secret_access_key §
ENV NPM_TOKEN §
//registry.example/:_authToken=§
token: §
client-key-data: §
const apiKey = '§';
{"access_token":"§","expires_in":3600}
{"auth": "§"}
{"x-api-key": ["§"]}
headers.set("X-Auth-Token", "§")
x-api-key: §
Ocp-Apim-Subscription-Key: §
curl -H 'PRIVATE-TOKEN: §' host
Authorization: Bearer §
Proxy-Authorization: Basic §
{"Authorization": "§"}
OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20§
Cookie: theme=dark; sessionid=§; lang=en
Set-Cookie: sid=§; Path=/; HttpOnly
AccountName=shop;AccountKey=§;EndpointSuffix=core
https://example.org/v1?key=§&q=1
https://example.org/cb?access_token=§#top
https://example.org/blob?sv=2024&sig=§
https://example.org/o?X-Amz-Date=1&X-Amz-Signature=§
deploy --api-key § --force
deploy --token=§
Your API key: §
Authorization: Splunk §
api_key: >-\\n  §
curl -b "session=§" localhost
gh secret set NPM_TOKEN --body §
{"key": "shop.api_key", "value": {"stringValue": "§"}}
[{"creationTime": null, "keyName": "key1", "permissions": "FULL", "value": "§"}]
{"key1": "§", "name": "shop"}
{"primaryKey": "§"}
OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team=§,x-honeycomb-dataset=shop
export OTEL_EXPORTER_OTLP_TRACES_HEADERS="Authorization=Basic §"
{"OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=shop,api-key=§"}"""
PREFIXES = {
    ALPHANUMERIC: "sk-proj- sk-ant-api03- sk- csk- nvapi- tvly- pcsk_ ghs_ glpat- ATATT xoxc- shpat_ sk_live_ lin_api_ "
    "ntn_ figd_ sb_secret_ tskey-auth- pscale_pw_ dp.st. hvs. glsa_ nfp_ PMAK- ABSK ya29. 1//0 12345678:AA",
    HEX: "dop_v1_ sbp_ pul- sntryu_ squ_ rubygems_",
}
HARMLESS = """\
postgres://app:${DB_PASSWORD}@db/shop
postgres://user:password@localhost/shop
f"postgres://{user}:{password}@{host}"
docker://alpine:3.19@sha256:c5b1261d6d3e43071626931fc004f70149baeba2c8ec672bd4f27761f8e1ad6b
http://localhost:3000?email=ada@example.org
http://localhost:5173/node_modules/@vite/client
git checkout sk-proj-refactor-the-login-page
OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
ANTHROPIC_API_KEY=sk-ant-your-api-key-goes-right-here
Authorization: Bearer YOUR_ACCESS_TOKEN_HERE
Authorization: Bearer <token>
"Authorization": f"Bearer {token}"
Authorization: `Bearer ${token}`
Authorization: required for every route
DB_PASSWORD=$DB_PASSWORD
DB_PASSWORD=
DB_PASSWORD=changeme
DB_PASSWORD=<your password>
DB_PASSWORD=$(cat /run/secrets/db)
DB_PASSWORD_FILE=/run/secrets/db1
API_KEY=your-api-key
API_KEY=%API_KEY%
PWD=/home/dev/shop2
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_password }}"
password = os.environ["DB_PASSWORD"]
password = getpass()
password = input("Password: ") or other("x")
password = hashed
connect(user=user, password=password)
login(password=pw1, remember=True)
client = Client(api_key=settings.openai_api_key)
const token = base64Token;
secret = process.env.JWT_SECRET
password: string;
password: Optional[str] = None
password: z.string().min(8),
if password == expected_value:
{"password": "Enter your password"}
{"password": "Must be at least 8 characters"}
["username", "password", "address1"]
the password: whatever they chose
--password PASSWORD
use the --password option
id-token: write
credentials: 'include'
bypass=enabled1
{"input_tokens":123456789012,"max_tokens":4096,"cache_read_input_tokens":12345}
{"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}
{"prompt_cache_key": "019f0000-0000-7000-8000-000000000084"}
{"key": "v2:9f8e7d6c5b4a39281706f5e4d3c2b1a0", "signature": "EqQBCkYIBxgCKkB3x9Zt0aB1"}
{"apiKeySource": "ANTHROPIC_API_KEY", "session_id": "4c5bde74-a8f1-4065-a874-902f07378009"}
STORAGE_KEY = "shop-settings-v2"
public_key = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE"
Token::Identifier1
mysql -u root -p shop
--- PASS: TestX9k2Lq7Zw4 (0.20s)
| DB_PASSWORD | the database's password |
API key: missing
apiKey = "disabled"
input=/etc/passwd id=da8007e2-27a0-4475
{"pass": "green", "fail": "red"}
requests.get(url, auth=("user", "password"))
["API_KEY", "hostname1"]
process.env.API_KEY || ''
private_key: |\\n  -----BEGIN
mkdir -p build1
{"generate-password": "1.7.1", "csrf-token": "^10.12.1-beta.2"}
self.password = password2
password = new_password1
self.secret = argv1
password = hashes[0]
secret = base64.b64decode(raw2)
PASSWORD=$(pass show db2)
{"primaryKey": "customer_id", "key1": "value1"}
[{"name": "DB_PASSWORD", "valueFrom": {"key": "password"}}, {"name": "REGION", "value": "westeurope"}]
- name: DB_PASSWORD\\n  valueFrom: vault\\n- name: REGION\\n  value: westeurope
kind: Secret\\n---\\nkind: ConfigMap\\ndata:\\n  mode: fast
OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20$ASZ_TOKEN
main.go:1204:case ready: return
\x1b[31mpassword\x1b[0m = getpass()"""


def forms(text):
    once = json.dumps({"text": f"before\n{text}\nafter"})
    return [text.encode(), once.encode() + b"\n", json.dumps({"arguments": once}).encode() + b"\n"]


def invented(alphabet, length, seed):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def missed(places, secret):
    found = []
    for place in places.splitlines():
        for data in forms(place.replace("\\n", "\n").replace("§", secret)):
            masked = MASKER.mask(data)[0]
            # All of the secret goes, and hardly more.
            if secret[:4].encode() in masked or not len(secret) <= masked.count(b"*") <= len(secret) + 4:
                found.append(masked)
    return found


@pytest.mark.parametrize("secret", ["hunter22", "Tr0ub4dor!x", "Summer2026!", invented(ALPHANUMERIC, 20, 1)])
def test_a_password_is_masked_wherever_a_name_says_so(secret):
    assert missed(PASSWORD_PLACES, secret) == []


@pytest.mark.parametrize(
    "secret", [invented(HEX, 32, 2), invented(ALPHANUMERIC, 40, 3), "q7Zx/Kp+9mW2vB4nL8tR0yE5cA=="]
)
def test_a_key_is_masked_wherever_a_name_says_so(secret):
    assert missed(KEY_PLACES, secret) == []


@pytest.mark.parametrize(
    "secret", ["k9(Xw2]pLq7z", "Summer(2026)x", "p4ss[w0rd]", "ab;Xy7;Qz91", "{x9Lq2;mZ}", ")7fKq;2wPz"]
)
def test_a_password_may_hold_brackets_and_semicolons(secret):
    places = 'DB_PASSWORD=§\npassword: §\n{"password": "§"}\npostgres://app:§@db/shop\nlogin --password=§ -v'
    assert missed(places, secret) == []


def test_a_stored_secret_goes_whole_and_its_neighbours_stay():
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    values = {"dsn": encoded("planted"), "type": encoded("planted too")}
    secret = {"apiVersion": "v1", "data": values, "kind": "Secret", "metadata": {"name": "shop"}, "type": "Opaque"}
    config = {"apiVersion": "v1", "data": {"mode": "kept"}, "kind": "ConfigMap"}
    manifest = {key: secret[key] for key in ("apiVersion", "kind", "metadata", "type", "data")}
    outputs = [
        *(dump({"items": [config, secret, config]}) for dump in (json.dumps, yaml.safe_dump)),
        json.dumps([secret, config], indent=4),
        yaml.safe_dump_all([config, manifest, config], sort_keys=False),
        json.dumps({"Name": "shop", "SecretString": json.dumps({"dsn": "planted x"}), "Stage": "kept"}, indent=4),
        f"echo {encoded('postgres://app:planted7@db/shop')} | base64 -d; echo shop kept",
    ]
    for data in (it for output in outputs for it in forms(output)):
        masked = MASKER.mask(data)[0]
        assert not re.search(b"planted|cGxhbnRl|cG9zdGdy", masked)
        assert [masked.count(it) for it in (b"kept", b"shop")] == [data.count(it) for it in (b"kept", b"shop")]


def test_a_password_in_a_url_may_hold_a_slash():
    assert missed("postgres://app:§@db/shop", "q7Zx/Kp+9mW2") == []


def test_the_users_own_patterns_apply_where_the_built_in_ones_are_off():
    assert Masker(["acme"], enabled=False).mask(b"acme PASSWORD=hunter22")[0] == b"**** PASSWORD=hunter22"


def test_a_pattern_of_the_users_sees_through_colours():
    for data in forms("\x1b[01;31m\x1b[Kacme\x1b[m\x1b[K-4711"):
        assert not re.search(b"acme|4711", Masker([r"acme-\d+"]).mask(data)[0])


def test_a_vendors_prefix_is_enough():
    for alphabet, prefixes in PREFIXES.items():
        for prefix in prefixes.split():
            secret = invented(alphabet, 64, prefix)
            assert [it for it in forms(f"see {prefix}{secret}.") if secret[-8:].encode() in MASKER.mask(it)[0]] == []


def test_code_and_placeholders_are_left_alone():
    assert [it for line in HARMLESS.splitlines() for it in forms(line.replace("\\n", "\n")) if MASKER.mask(it)[1]] == []


@given(
    st.lists(st.sampled_from([*"\"'\\\n :=,é{", "password", "token", "Cookie: a=", "x9Kq2LmZ7", "1234"])).map("".join)
)
def test_json_stays_valid_and_keeps_its_keys(text):
    record = {"text": text, "password": text, "inner": json.dumps({"secret": text, "uuid": "u"}), "uuid": "u"}
    data = json.dumps(record).encode()
    masked = MASKER.mask(data)[0]

    assert len(masked) == len(data)
    assert json.loads(masked).keys() == record.keys()
    assert json.loads(masked)["uuid"] == json.loads(json.loads(masked)["inner"])["uuid"] == "u"


def test_an_otlp_attribute_is_masked_by_its_key():
    def text(value):
        return AnyValue(string_value=value)

    attributes = {
        "db.password": text("hunter22"),
        "user.name": text("hunter22"),
        "http.request.header.authorization": AnyValue(array_value=ArrayValue(values=[text("Basic YWRhOmh1bnRlcjIy")])),
        "gen_ai.usage.input_tokens": text("123456789012"),
    }
    span = Span(attributes=[KeyValue(key=key, value=value) for key, value in attributes.items()])
    data, ranges = otlp_masking.masked(ResourceSpans(scope_spans=[ScopeSpans(spans=[span])]), MASKER)

    assert [data[offset : offset + length] for offset, length in ranges] == [b"*" * 8, b"*" * 16]
    assert (data.count(b"hunter22"), data.count(b"Basic "), data.count(b"123456789012")) == (1, 1, 1)
