"""What masking costs, and how many invented secrets it misses.

The patterns were not tuned on these places. Whoever mends a miss moves its place to the tests and writes a new one.
"""

import base64
import json
import random
import string
import time
import uuid

from asz_agent.privacy.redaction import Masker
from asz_agent.reading.json_lines import whole_lines
from asz_agent.runtimes import fields_of
from benchmarks.figures import Figure

# § stands for the secret.
PASSWORD_PLACES = r"""KEYCLOAK_ADMIN_PASSWORD=§
export ELASTIC_PASSWORD="§"
NEO4J_AUTH=neo4j/§
      MINIO_ROOT_PASSWORD: "§"
    - GF_SECURITY_ADMIN_PASSWORD=§
Environment="BACKUP_PASSPHRASE=§"
heroku config:set MAIL_PASSWORD=§ -a shop
fly secrets set SESSION_SECRET=§
aws rds create-db-instance --master-user-password § --engine postgres
gcloud sql users set-password app --password=§
ansible-playbook site.yml -e "vault_db_pass=§"
mongodump --username ada --password '§'
mysqldump -h db -u ada -p'§' shop
htpasswd -b users ada §
echo 'ada:§' | chpasswd
smbclient //nas/share -U ada%§
mount -t cifs //nas/a /mnt -o username=ada,password=§
clickhouse://default:§@events:9000/logs
https_proxy=http://ada:§@proxy.example.org:3128
jdbc:sqlserver://db;databaseName=shop;user=sa;password=§
'PASSWORD': '§',
EMAIL_HOST_PASSWORD = '§'
psycopg.connect(dbname="shop", user="app", password="§")
smtp.login("ada@example.org", "§")
influx setup --username ada --password §
val dbPassword = "§"
new NetworkCredential("ada", "§")
unzip -P § backup.zip
<Resource name="jdbc/shop" username="app" password="§"/>
wpa_passphrase=§
{"level":"debug","body":"user=ada&passwd=§"}
Temporary password: §
Log in as admin / §
{"id": "password", "type": "CONCEALED", "purpose": "PASSWORD", "label": "password", "value": "§"}
{"request_id": "7", "data": {"data": {"db_password": "§"}, "metadata": {"version": 2}}}
{"DB_PASSWORD": {"computed": "§", "note": ""}}
"Env": ["PATH=/usr/bin", "MARIADB_ROOT_PASSWORD=§"]"""
KEY_PLACES = r"""PUSHER_APP_SECRET=§
export COHERE_API_KEY=§
RAILS_MASTER_KEY=§
CODECOV_TOKEN: §
TF_VAR_linode_token=§
SPLUNK_HEC_TOKEN='§'
"env": {"BRAVE_API_KEY": "§"}
{"ClientId": "shop", "ClientSecret": "§"}
{"id_token": "§", "token_type": "Bearer"}
{"primaryKey": "x", "accessKey": "§"}
sonar.login=§
sonar-scanner -Dsonar.token=§
gitlab-runner register --registration-token §
cloudflared tunnel run --token §
docker swarm join --token § 10.0.0.2:2377
twine upload -u __token__ -p § dist/*
cargo login §
http GET example.org X-Api-Key:§
curl --header "X-Goog-Api-Key: §" example.org
curl -H 'apikey: §' example.org
X-Amz-Security-Token: §
Fastly-Key: §
Set-Cookie: JSESSIONID=§; Secure
document.cookie = "auth_session=§; path=/"
https://example.org/maps?z=3&api_key=§
https://example.org/oauth?grant_type=refresh&client_secret=§&scope=a
boto3.client("s3", aws_secret_access_key="§")
const client = createClient(url, { serviceRoleKey: "§" });
static let apiToken = "§"
app.secret_key = b'§'
jwt.sign(claims, "§")
PrivateKey = §
level=info msg="renewed" lease_token=§
{"name": "projects/7/secrets/stripe/versions/2", "payload": {"data": "§"}}
{"variable_type": "env_var", "key": "DEPLOY_TOKEN", "value": "§", "masked": true}
{"AccessKeyId": "x", "SecretAccessKey": "§", "Expiration": "2026-01-01T00:00:00Z"}"""
_ALPHANUMERIC = string.ascii_letters + string.digits
PASSWORDS = {
    "generated passwords": lambda chance: "".join(chance.choices(_ALPHANUMERIC * 3 + "!*^_-", k=16)),
    "a word and a number": lambda chance: f"{chance.choice(['Heron', 'tundra', 'Quince'])}{chance.randrange(10, 2000)}",
    "words alone": lambda chance: "".join(chance.sample(["plum", "harbour", "kettle", "moss"], 2)),
}
KEYS = {
    "keys in hex": lambda chance: chance.randbytes(20).hex(),
    "keys in base64": lambda chance: base64.urlsafe_b64encode(chance.randbytes(32)).decode(),
    "keys that are UUIDs": lambda chance: str(uuid.UUID(bytes=chance.randbytes(16))),
}


def _forms(text):
    """Plain, in JSON, and in JSON within JSON."""
    once = json.dumps({"text": f"before\n{text}\nafter"})
    return [text.encode(), once.encode(), json.dumps({"arguments": once}).encode()]


def _misses(masker, places, invent):
    """A secret is missed if six of its characters in a row are left."""
    chance = random.Random(1)
    for place in places.splitlines() * 5:
        secret = invent(chance)
        for data in _forms(place.replace("§", secret)):
            masked = masker.mask(data)[0].decode()
            yield any(secret[at : at + 6] in masked for at in range(len(secret) - 5))


def masking(bench):
    masker, seconds, size = Masker(), 0, 0
    for places, kinds in ((PASSWORD_PLACES, PASSWORDS), (KEY_PLACES, KEYS)):
        for kind, invent in kinds.items():
            misses = list(_misses(masker, places, invent))
            yield Figure(f"missed of {len(misses)}: {kind}", 100 * sum(misses) / len(misses), "%")
    for path in bench.history.rglob("*.jsonl"):
        with path.open("rb") as file:
            for lines in whole_lines(file):
                began = time.process_time()
                masker.mask(lines, fields=fields_of("claude-code", "transcript"))
                seconds, size = seconds + time.process_time() - began, size + len(lines)
    yield Figure("processor, for 100 MB", seconds / size * 10**8, "s")
