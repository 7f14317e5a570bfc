"""How many credentials the maskers hide in conversations, and how much else they hide.

    python -m tests.benchmarks.masking [A COPY OF ~/.claude]

The forms are model-written. The masker for conversations was tuned on `TUNED`. `LATER` was written
afterwards: tune on it, and it needs a successor.
"""

import os
import random
import re
import string
import sys
import uuid
from pathlib import Path

from glmem.safety.secrets import MASK, mask, mask_conversation
from glmem.transcripts import claude_code

# `{key}` is made by a machine, `{password}` by a person, and `{word}` is letters alone.
TUNED = r"""
use this api key {key}
here is my key {key}
API key:⏎{key}
deploy --token {key}
deploy --api-key={key} --verbose
API_KEY_OPENAI={key}
export STRIPE_SECRET_LIVE2="{key}"
PASSWORD_ADMIN={password}
PASSWORD_ADMIN={word}
docker login -u ci -p {password} registry.example.org
docker login -u ci -p {word} registry.example.org
redis-cli -h cache -a {password} ping
mysql -uroot -p{word} shop
sshpass -p '{word}' ssh deploy@box
echo {password} | sudo -S apt update
echo "{key}" | docker login -u ci --password-stdin
os.environ['API_KEY'] = '{key}'
- name: DB_PASSWORD⏎  value: {password}
- name: DB_PASSWORD⏎  value: {word}
<password>{word}</password>
<add key="ApiKey" value="{key}"/>
postgres://app:ab/{password}@db/app
amqp://guest:{word}@mq:5672
git clone https://{key}@git.example.org/a.git
curl -H 'Cookie: session={key}' localhost
curl -H "X-Api-Key: {key}" localhost
curl -u dana:{word} localhost
GET /v1/items?access_token={key}&page=2
https://blob.example.org/a?sv=2024&sig={key}
machine git.example.org login dana password {word}
CREATE USER app WITH PASSWORD '{word}';
ALTER USER app IDENTIFIED BY '{password}';
Server=db;User Id=sa;Pwd={word};
the password is {word}
my password's {password}, don't save it
{password} is the wifi password
log in as admin / {password}
the token for staging, which expires on Friday, is {key}
client = Client("{key}", region="eu")
requests.get(url, auth=("dana", "{password}"))
//registry.example.org/:_authToken={key}
openssl pkcs12 -passin pass:{word} -in a.p12
keytool -storepass {word} -list
비밀번호는 {password} 입니다
이 키로 해봐 {key}
パスワードは{word}です
{key}
"password": "correct {word} battery"
try again with {key} and tell me if it 401s
ok the new one is {key}
gh auth login --with-token <<< {key}
vault login {key}
az login --service-principal -u app -p {password} --tenant t
kubectl create secret generic db --from-literal=password={word}
helm install db bitnami/mysql --set auth.rootPassword={word}
PGPASSWORD={word} psql -h db
$env:DB_PASS = "{word}"
setx OPENAI_KEY {key}
ConvertTo-SecureString "{password}" -AsPlainText -Force
net use Z: //nas/share /user:dana {password}
htpasswd -b .htpasswd dana {password}
echo 'dana:{password}' | chpasswd
ldapsearch -D cn=admin -w {password}
smbclient //nas/a -U dana%{password}
requirepass {word}
define('DB_PASSWORD', '{word}');
spring.datasource.password={word}
password = {word}
jdbc:mysql://db/shop?user=app&password={word}&ssl=true
mongodb+srv://app:{password}@cluster0.example.org
Authorization: Basic {key}
conn = psycopg2.connect(host="db", user="app", password="{word}")
smtp.login("dana@example.org", "{password}")
smtp.login("dana@example.org", "{word}")
user: dana⏎pass: {word}
username dana, password {word}
creds are dana:{password}
dana@example.org / {password}
I changed the password to {word}
Password:⏎{word}
**Password:** {word}
the pw is {word}
ssh in with {password} as the passphrase
wpa-psk "{password}"
https://example.org/hooks/{key}
SENTRY_DSN=https://{key}@o1.ingest.example.org/2
비번 {password}
디비 암호는 {word} 이야
トークンはこれ：{key}
das Passwort ist {password}
"""
LATER = r"""
it still fails, I pasted {key} into the form
rotate {key}, it leaked in the logs
npm config set _auth {key}
flyctl deploy -t {key}
terraform apply -var 'db_password={word}'
ansible-playbook site.yml -e ansible_become_pass={word}
podman login quay.example.org --password {word}
mongosh -u app -p {word} shop
influx -username app -password {word}
unzip -P {password} backup.zip
gpg --batch --passphrase {word} -d a.gpg
wget --http-password={word} example.org
nmcli dev wifi connect Office password {password}
ENV GITHUB_PAT {key}
MINIO_ROOT_PASSWORD: {word}
client_secret: {key}
{"user": "dana", "pwd": "{word}"}
const token = `{key}`;
new NetworkCredential("dana", "{password}")
<input type="password" value="{password}">
Set-Cookie: sid={key}; HttpOnly
redis://:{word}@cache:6379/0
ftp://dana:{password}@files.example.org
AccountName=shop;AccountKey={key};
the root pw on that box should be {password} I think
you can get in with dana and {password}
use {password} for the password
it asks for a passphrase, type {word}
| staging | dana | {password} |
the 2FA seed is {key}
관리자 비밀번호 {password} 로 접속해
api 키는 {key}야
パスワードを {password} に変更しました
密码是{password}
"""


def forms(text):
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


def filled(form, rng):
    """The form with each kind of value that fits it, and that value."""

    def drawn(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    word = "".join(drawn("bdfgklmnrstvz", 1) + drawn("aeiou", 1) for _ in range(5))
    values = {
        "{key}": [
            drawn(string.ascii_letters + string.digits, 24),
            drawn(string.ascii_letters + string.digits + "-_", 43),
            drawn(string.ascii_letters + string.digits + "+/", 42) + "==",
            drawn(string.ascii_lowercase + string.digits, 20),
            drawn("0123456789abcdef", 32),
            drawn("0123456789abcdef", 40),
            str(uuid.UUID(int=rng.getrandbits(128))),
        ],
        "{password}": [f"{word[:6]}42", f"{word[:6].title()}#2031!", f"{word[:4]}_{word[4:]}7"],
        "{word}": [word],
    }
    ((slot, fitting),) = ((slot, found) for slot, found in values.items() if slot in form)
    return [(form.replace(slot, value), value) for value in fitting]


def missed(masker, text, seed=1):
    """The filled forms of which six characters of the value in a row can still be read."""
    rng = random.Random(seed)
    cases = [case for form in forms(text) for case in filled(form, rng)]
    shown = [(masker(case), value) for case, value in cases]
    return [
        case
        for case, value in shown
        if any(value[at : at + 6] in case for at in range(len(value) - 5))
    ], len(cases)


def main():
    for name, text in {"tuned": TUNED, "later": LATER}.items():
        for masker in (mask, mask_conversation):
            left, total = missed(masker, text)
            print(f"{name}, {masker.__name__}: hides {total - len(left)} of {total}")
        print(*(f"    {case!r}" for case in left), sep="\n")
    for folder in sys.argv[1:]:
        os.environ["CLAUDE_CONFIG_DIR"] = folder
        texts = [
            m.text for f in claude_code.files() for m in claude_code.messages(Path(f)) if m.text
        ]
        words = sum(len(re.findall(r"\S+", text)) for text in texts)
        for masker in (mask, mask_conversation):
            masks = [masker(text).count(MASK) for text in texts]
            print(
                f"{masker.__name__}: {sum(masks)} masks in {words:,} words, "
                f"in {sum(map(bool, masks))} of {len(texts):,} messages"
            )


if __name__ == "__main__":
    main()
