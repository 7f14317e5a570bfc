import pytest

from glmem.safety.secrets import MASK, find_secrets, mask, mask_conversation
from tests.benchmarks import masking

TOKEN = "ghp_" + "a1B2c3" * 6
PASSWORD = "Maple" + "7syrup!x"
KEY = "-----BEGIN RSA PRIVATE " + "KEY-----\n{}\n-----END RSA PRIVATE " + "KEY-----"


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("Push with {}.", TOKEN),
        ("토큰은{}이다", TOKEN),
        ("postgres://app:{}@db.internal/shop", PASSWORD),
        ("postgres://app:{}@db.internal/shop", "p@" + PASSWORD),
        ("DB_PASSWORD={} in staging", PASSWORD),
        (KEY, "MIIEowIBAAKCAQEA7x\nq9Zr+/Lw=="),
    ],
)
def test_masking_hides_a_credential_and_nothing_else(form, secret):
    text = form.format(secret)
    assert [found.unmistakable for found in find_secrets(text)] == [True]
    assert mask(text) == form.format(MASK)
    assert find_secrets(mask(text)) == []


def test_a_password_in_a_sentence_is_masked_but_not_certain_enough_to_refuse():
    (found,) = find_secrets(f"The admin password is {PASSWORD}.")
    assert (found.label, found.unmistakable) == ("a password", False)


@pytest.mark.parametrize("start", [TOKEN[:14], "postgres://app:" + PASSWORD[:7]])
def test_an_excerpt_that_ends_inside_a_credential_is_masked(start):
    assert mask(f"Added “see {start}…” to local").endswith(f"{MASK}…” to local")


@pytest.mark.parametrize("offset", [32740, 32768, 49140, 100_000])
def test_a_credential_is_found_once_anywhere_in_a_long_line(offset):
    text = " " * offset + TOKEN + " " * 50_000
    assert [(found.start, found.end) for found in find_secrets(text)] == [(offset, offset + 40)]


@pytest.mark.parametrize(
    "text",
    [
        "Smoke run PASS: `e2e/v2-cart-ui.spec.ts` on both themes.",
        "Second pass: build4711 is green.",
        "- [1Password layout](notes/project_1password_layout.md): which vault is for what",
        "- **Password reset:** by mail, since password auth0-flows are off.",
        "Login credentials: dana2@shop.example",
        "Token: 0x" + "9fA3" * 10,
        "The token is " + "7kQmVx3RtYb" * 4,
        'botToken: "123456:ABCDEF"',
        "JWT_SECRET=my-super-secret-key-123",
        "Token: `C:/Users/dana/mail-2/token_cache`",
        "GET /debug?input_token=TOKEN&app=shop2|staging_one",
        "ENCRYPTION_KEY=base64_encoded_32_bytes",
        '"forgotPassword": "Forgot password?"',
        "NEXT_PUBLIC_MAPS_API_KEY=AI" + "za" + "a1B2c3" * 6,
        "Private key: `keys/release_ed25519`",
        "İİİ: the password is never logged.",
    ],
)
def test_harmless_text_is_no_credential(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize(
    "form", ["DB_PASS={}", "user: dana, pass: {}", "İİİ password: {}", "数据库密码：{}"]
)
def test_a_short_or_foreign_name_for_a_password_is_known(form):
    assert mask(form.format(PASSWORD)) == form.format(MASK)


@pytest.mark.parametrize(
    "form",
    [
        "| Host | Password |\n|---|---|\n| web-01 | none |\n| db-0042 | {} |",
        "| 항목 | 값 |\r\n|---|---|\r\n| **비밀번호** | `{}` |\r\n",
    ],
)
def test_a_password_in_a_table_is_known_by_its_column_or_row(form):
    assert mask(form.format(PASSWORD)) == form.format(MASK)
    assert find_secrets(form.format("VARCHAR(255)")) == []


def test_a_conversation_is_masked_when_in_doubt():
    assert masking.missed(mask_conversation, masking.TUNED)[0] == []


@pytest.mark.parametrize(
    "text",
    [
        "The password is hashed with bcrypt, and the token expires after 3600s.",
        "Pass --token $CI_TOKEN, or set password=<yours> in src/auth/login_form.py.",
        "It broke in commit " + "3f9a1c07be" * 4,
        "Rename getUserAccountSettingsById and test_login_redirects_to_home.",
        "Open http://localhost:3000/users/@me and run mkdir -p build.",
        "토큰이 만료되면 refreshAccessToken 을 호출한다.",
    ],
)
def test_talk_about_credentials_stays_readable(text):
    assert mask_conversation(text) == text


def test_masking_a_conversation_leaves_the_words_around_and_can_be_repeated():
    once = mask_conversation(f"docker login -u ci -p {PASSWORD} hangs, as does --token {TOKEN}")
    assert once == f"docker login -u ci -p {MASK} hangs, as does --token {MASK}"
    assert mask_conversation(once) == once


@pytest.mark.parametrize("value", ["sunflower" + "pie", "4829" + "1736"])
@pytest.mark.parametrize(
    "form",
    [
        "use this api key {}",
        "api_key: {}",
        "my token is {}",
        "try {} as the password",
        "setx OPENAI_API_KEY {}",
        "echo {} | docker login -u me --password-stdin",
        "gh secret set DEPLOY --body {}",
        "openssl enc -k {}",
        "토큰은 {} 이야",
        "пароль: {}",
    ],
)
def test_a_plain_word_or_a_number_in_a_credentials_place_is_masked(form, value):
    assert mask_conversation(form.format(value)) == form.format(MASK)
