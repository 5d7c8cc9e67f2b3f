use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn masker(settings: Value) -> Masker {
    Masker::new([7; 32], &serde_json::from_value(settings).unwrap()).unwrap()
}

/// Made here, so that the repository holds nothing that looks like a live token.
fn random(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn wrap(text: &str) -> String {
    json!({"text": format!("first\n{text}\nlast"), "n": 1}).to_string()
}

/// `place` has `§` where `secret` goes. Only that is replaced, by one mark at any depth.
#[track_caller]
fn check(masker: &Masker, place: &str, secret: &str, kind: &str) -> String {
    let mut text = place.replace('§', secret);
    let masked = masker.mask("", &text).into_owned();
    let mark = &masked[mark::ranges(&masked).next().unwrap_or_else(|| panic!("kept: {text}"))];
    assert!(mark.contains(&format!(":{kind}:")), "{masked}");
    let mut expected = place.replace('§', mark);
    for _ in 0..3 {
        assert_eq!(masker.mask("", &text), expected);
        assert_eq!(masker.mask("", &expected), expected);
        (text, expected) = (wrap(&text), wrap(&expected));
    }
    mark.to_owned()
}

#[test]
fn tokens_are_known_by_their_prefix() {
    let masker = masker(json!({}));
    let jwt = format!("eyJ{}.eyJ{}.{}", random(20), random(30), random(43));
    for (token, kind) in [
        (format!("ghp_{}", random(36)), "github_token"),
        (format!("npm_{}", random(36)), "npm_token"),
        (format!("AKIA{}", random(16).to_uppercase()), "aws_access_key"),
        (format!("sk-ant-api03-{}", random(90)), "anthropic_key"),
        (format!("sk-proj-{}", random(150)), "openai_key"),
        (format!("xoxb-1234567-7654321-{}", random(24)), "slack_token"),
        (format!("hooks.slack.com/services/T01/B02/{}", random(24)), "webhook_url"),
        (jwt, "jwt"),
    ] {
        let places = [
            "§",
            "use §.",
            "API_KEY=§ make",
            "Authorization: Bearer §",
            "x('§')",
            "\x1b[32m§\x1b[0m",
            "key\x1b[1m§\x1b[0m",
        ];
        let marks = places.map(|place| check(&masker, place, &token, kind));
        assert!(marks.iter().all(|mark| *mark == marks[0]));
        let (found, rest) = token.split_at(3);
        let highlighted = format!("\x1b[31m{found}\x1b[m{rest}");
        assert_eq!(masker.mask("", &highlighted), format!("\x1b[31m{}", marks[0]));
    }
}

#[test]
fn a_password_has_one_mark_wherever_it_stands() {
    let masker = masker(json!({}));
    let marks = [
        "postgres://app:§@db:5432/shop",
        "redis://:§@cache",
        "Server=db;User Id=sa;Password=§;",
        "export DB_PASSWORD=§",
        "db:\n  password: §\n  port: 1",
        r#"{"user": "a", "password": "§"}"#,
        "connect(password='§')",
        r#"config["password"] = "§""#,
        "<password>§</password>",
        r"\u003cpassword\u003e§\u003c/password\u003e",
        r#"<property name="password" value="§"/>"#,
        "<add key='DbPassword'\n     value='§' />",
        "db:\n  password: |\n    §\n  port: 1",
        "password: >-\r\n  §\r\nport: 1",
        "- name: DB_PASSWORD\n  value: §",
        r#"[{"name": "DB_PASSWORD", "value": "§"}]"#,
        "mysql -u root -p§ shop",
        "sshpass -p '§' ssh host",
        "docker login -u me -p § registry",
        "curl -u admin:§ https://host",
        "tool --password § --verbose",
        "CREATE USER a IDENTIFIED BY '§';",
        "ALTER ROLE a PASSWORD '§';",
        "my password is §.",
        r#"["deploy", "--password", "§"]"#,
        "[\n  \"mysqldump\",\n  \"-u\",\n  \"root\",\n  \"-p§\"\n]",
        "run(['sshpass', '-p', '§', 'ssh'])",
        r#"["curl","-u","admin:§","https://host"]"#,
        "args:\n  - --password\n  - §\n",
        "curl https://host \\\n  -u admin:§",
        "/usr/bin/mongosh -u app -p § shop",
        "keytool -list -storepass § -v",
        "openssl rsa -in a.pem -passin pass:§ -noout",
        "smbclient //host/share -U ada%§ -c ls",
        "ENV DB_PASSWORD §",
        r#"os.Setenv("DB_PASSWORD", "§")"#,
        r#"{"password": ["§"]}"#,
        "machine api.host.org login ada password §",
        "machine host\n\tlogin ada\n\tpassword §\n",
        "     1→machine host\n     2→login ada\n     3→password §",
        "default login ada password §",
        "db.host:5432:shop:app:§",
        r#"{"value": "§", "name": "DB_PASSWORD"}"#,
        r#"{"ParameterKey": "DbPassword", "ParameterValue": "§"}"#,
        r#"{"element": "Password input field", "ref": "e7", "text": "§"}"#,
        r#"{"text":"§","submit":true,"element":"Password"}"#,
        r#"{"selector": "input[type=\"password\"]", "value": "§"}"#,
        "{'selector': '#login-password', 'text': '§'}",
        r#"[{"name":"User","value":"ada1234"},{"name":"Password","type":"textbox","value":"§"}]"#,
        "await page.getByRole('textbox', { name: 'Password' }).fill('§');",
        r#"page.fill("input[name='password']", "§")"#,
        r#"driver.find_element(By.ID, "password").send_keys("§")"#,
        "- textbox \"Password\" [active] [ref=e7]: §\n- button \"Sign in\"",
        r#"<input type="password" name="pw" value="§">"#,
        "  \x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"§\"\x1b[0m\x1b[1;39m,",
        "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=§",
        r"b'\x1b[36mpassword\x1b(B\x1b[m: §'",
    ]
    .map(|place| check(&masker, place, "Plum7!harbour", "password"));
    assert!(marks.iter().all(|mark| *mark == marks[0]));
    assert_eq!(masker.mask("db.password", "Plum7!harbour"), marks[0]);
    assert_eq!(check(&masker, "ftp://a:§@h", "Plum7%21harbour", "password"), marks[0]);
    let other_key = Masker::new([8; 32], &Settings::default()).unwrap();
    assert_ne!(other_key.mask("db.password", "Plum7!harbour"), marks[0]);
    check(&masker, r#"{"password": "§"}"#, r#"a\"b\\c/é9"#, "password");
    check(&masker, "PGPASSWORD=§ psql", "marmalade", "password");
    for value in ["my-cat-eats-mangoes", "correct&horse", "ab1;xyz789"] {
        check(&masker, "DB_PASSWORD=§ # for production", value, "password");
    }
    check(&masker, "db:\n  password: §\n  port: 1", "correct-horse-battery", "password");
    check(&masker, "spring.datasource.password=§\n", "marmalade", "password");
    for place in ["DB_PASSWORD=§\nPORT=1", "password: §", r#"["mysql", "-p§"]"#] {
        check(&masker, place, "k7&Q(x;2|m<9z", "password");
    }
    check(&masker, "user=ada&password=§&next=1", "Plum7harbour", "password");
    assert_eq!(masker.mask("db.password", "\"Plum7!harbour\""), format!("\"{}\"", marks[0]));
}

#[test]
fn headers_and_named_keys() {
    let masker = masker(json!({}));
    let secret = random(40);
    check(&masker, "Cookie: theme=dark; sid=§; lang=en", &secret, "cookie");
    check(&masker, r#"{"Authorization": "Token §"}"#, &secret, "token");
    check(&masker, "Authorization: Basic §", "YWRtaW46cGx1bTc=", "basic_auth");
    check(&masker, r#"{"Authorization": ["Basic §"]}"#, "YWRtaW46cGx1bTc=", "basic_auth");
    check(&masker, "[('x-api-key', '§')]", &secret, "api_key");
    check(&masker, "aws configure set aws_secret_access_key §", &secret, "secret");
    check(&masker, "aws_secret_access_key = §", &secret, "secret");
    check(&masker, r#"<add key="ApiKey" value="§"/>"#, &secret, "api_key");
    check(&masker, "a:\n  token: |\n    §\n  b: 1", &format!("{secret}\n    {secret}"), "token");
    check(&masker, "https://host/v1?apiKey=§&page=2", &secret, "api_key");
    let header = format!("Bearer {secret}");
    assert!(masker.mask("http.request.header.authorization", &header).starts_with("Bearer [sec"));
}

#[test]
fn private_keys_whole_or_cut() {
    let masker = masker(json!({}));
    let body = format!("{}\n{}\n{}==", random(64), random(63), random(10));
    let header = concat!("-----BEGIN RSA PRIVATE", " KEY-----");
    let place = format!("{header}\n§\n-----END RSA PRIVATE KEY-----");
    let mark = check(&masker, &place, &body, "private_key");
    assert_eq!(check(&masker, &place, &body.replace('\n', "\r\n"), "private_key"), mark);
    check(&masker, &format!("{header}\n§"), &body[..110], "private_key");
}

#[test]
fn code_placeholders_and_ids_are_left_alone() {
    let masker = masker(json!({}));
    for text in [
        r#"password = request.form["password"]"#,
        "login(user=name, password=password2)",
        "self.password = settings.db2.password",
        "token = get_token()",
        "password: Optional[str] = None",
        "if password == 'anything1':",
        "API_KEY=${API_KEY} TOKEN=$GH_TOKEN PASSWORD=<your password>",
        r#"{"api_key": "your-api-key-here", "password": "********", "secret": null}"#,
        r#"{"prompt":"Enter password:","user":"somebody1"}"#,
        r#"{"max_tokens": 4096000, "next_page_token": "Zk3j9QmP2xLw8RtY5vBn"}"#,
        r#"{"password": "This field is required."}"#,
        "postgres://user:password@localhost:5432/db https://host:8080/@me",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 cache_key=3f2a9c1b7d4e5f60",
        "PWD=/home/dev/project2 task-runner-for-the-nightly-build sk-learn-is-a-library-name",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "  --password PASSWORD   Database password",
        "mysql -u root -p shop_database",
        "ada@example.org",
        "--- PASS: TestParse/empty_input (0.00s)\n    --- PASS: TestV2Store_Write3Times/case_12",
        "\x1b[32mPASS:\x1b[0m 42.12345678901234567890",
        "docker run --name mysql -p3306:3306 mysql:8; docker run --name mongo -p 27017:27017",
        "go test ./mysql -parallel=16; cargo test login -p server-core",
        "psql --no-password inventory, or pass the --password option",
        r#"parser.add_argument("--password", "--passwd"); option("--password", "account phrase")"#,
        r#"fields = ["password", "username"]; get("password", "fallback")"#,
        r#"{"password": ["minlength", "maxlength"]}"#,
        "the default login and password combination; this machine needs password rotation",
        r#"{"element": "Forgot password", "text": "Recover"}"#,
        r#"{"type": "text", "text": "Changing a password"}"#,
        r#"{"type": "token", "text": "internationalization18"}"#,
        r#"{"name": "password", "description": "whatever unlocks it"}"#,
        "page.getByLabel('Password').fill(secret1); page.fill('#password', user.pw1)",
        "create({\n  password: hashed\n})",
        "password=hash2(raw)\nsecret = keys[0].value1()",
        "password: |\n  Choose one of twelve letters or more\ntoken: >\n  {{.Values.token}}",
        r#"<field name="password" value=""/><add key="PageToken" value="Zk3j9QmP2xLw8RtY5vBn"/>"#,
        "main.go:5432:12:3:unreachable",
    ] {
        assert_eq!(masker.mask("", text), text);
        assert_eq!(masker.mask("", &wrap(text)), wrap(text));
    }
    assert_eq!(masker.mask("gen_ai.usage.input_tokens", "1234567"), "1234567");
}

#[test]
fn personal_data_is_checked_and_spares_identities() {
    let masker = masker(json!({"personal_data": true}));
    for (value, kind) in [
        ("ada@example.org", "email"),
        ("+44 20 7946 0958", "phone"),
        ("(415) 555-0132", "phone"),
        ("4111 1111 1111 1111", "card"),
        ("GB82 WEST 1234 5698 7654 32", "iban"),
        ("123-45-6789", "national_id"),
        ("12345678Z", "national_id"),
    ] {
        let mark = check(&masker, "§ it is", value, kind);
        assert_eq!(secret_marks(&mark).count(), 0);
    }
    for (plain, escaped, kind) in [
        ("müller@bücher.de", r"m\u00fcller@b\u00fccher.de", "email"),
        ("ada@example.org", r"ada\u0040example.org", "email"),
        ("+44 20 7946 0958", r"\u002B44 20 7946 0958", "phone"),
    ] {
        let mark = check(&masker, "to §, now", plain, kind);
        assert_eq!(check(&masker, r"\u6771 §\u3002", escaped, kind), mark);
    }
    for text in ["4111 1111 1111 1112", "0.4111111111111111", "2026-01-02", "git@host.org:a/b"] {
        assert_eq!(masker.mask("", text), text);
    }
    assert_eq!(masker.mask("user.id", "ada@example.org"), "ada@example.org");
    assert!(masker.mask("user.email", "ada@example.org").starts_with("[pii:email:"));
}

#[test]
fn a_masked_number_becomes_a_string() {
    let masker = masker(json!({"personal_data": true}));
    let inner = r#"{"password": 48151623, "cards": [4111111111111111]}"#;
    let outer: Value = serde_json::from_str(&masker.mask("", &json!([inner]).to_string())).unwrap();
    assert_eq!(outer[0], *masker.mask("", inner));
    let inner: Value = serde_json::from_str(outer[0].as_str().unwrap()).unwrap();
    assert!(inner["password"].is_string() && inner["cards"][0].is_string());
}

#[test]
fn patterns_and_the_allow_list() {
    let patterns = json!([{"name": "badge", "regex": r"badge (B-\d+)"}]);
    let masker = masker(json!({"patterns": patterns, "allow": ["B-0+", "local-dev-1"]}));
    check(&masker, "badge §, badge B-00, password=local-dev-1", "B-417", "badge");
    let bad = json!({"patterns": [{"name": "A b", "regex": "("}], "allow": ["["]});
    let problems = Masker::new([7; 32], &serde_json::from_value(bad).unwrap()).err().unwrap();
    assert_eq!(problems.len(), 3, "{problems:?}");
}

#[test]
fn members_of_otlp_lists_and_maps_tell_on_each_other() {
    use crate::otlp::{AnyValue, ArrayValue, KeyValueList, Value, text_pair};

    let masker = masker(json!({}));
    let mark = masker.mask("password", "48151623").into_owned();
    let text = |text: &str| AnyValue { value: Some(Value::StringValue(text.into())) };
    let forms = |secret: &str| {
        let list =
            |words: [&str; 3]| Value::ArrayValue(ArrayValue { values: words.map(text).into() });
        let values = vec![text_pair("text", secret), text_pair("selector", "#password")];
        [
            list(["deploy", "--password", secret]),
            list(["mysql", &format!("-p{secret}"), "shop"]),
            Value::KvlistValue(KeyValueList { values }),
            Value::BytesValue(format!("PASSWORD={secret}").into()),
        ]
    };
    let masked = |key, value| {
        let mut value = AnyValue { value: Some(value) };
        masker.mask_structure(key, &mut value);
        value.value.unwrap()
    };
    assert_eq!(forms("48151623").map(|value| masked("any", value)), forms(&mark));
    assert_eq!(masked("db.password", Value::IntValue(48151623)), Value::StringValue(mark));
    assert_eq!(masked("max_token", Value::IntValue(48151623)), Value::IntValue(48151623));
    let mut card = AnyValue { value: Some(Value::IntValue(4111111111111111)) };
    self::masker(json!({"personal_data": true})).mask_structure("card", &mut card);
    assert!(matches!(card.value, Some(Value::StringValue(it)) if it.starts_with("[pii:card:")));
}

#[test]
fn any_mix_stays_json_and_settles() {
    let patterns = json!([{"name": "own", "regex": "n?own.{0,3}"}]);
    let built_in = masker(json!({"personal_data": true}));
    let masker = masker(json!({"personal_data": true, "patterns": patterns}));
    let parts = "password|PASSWORD|token|Cookie: a=|Authorization: |Bearer |=|:| |\"|'|\\|\n|\u{1}|,|}|\
        ://u:|@|é|😀|Plum7harbour|48151623|ada@example.org|4111111111111111|mysql -p|curl -u |own|\
        \x1b[0m|\x1b|[|(|{|\"name\": \"|\"value\": |--|\", \"|machine a.b |;|&|: >\n |\n |\\u0040|\\u003c|\\u003e|\
        pm_|ghp_|eyJ|.|-----BEGIN PRIVATE KEY-----|-----END";
    let parts: Vec<String> = parts.split('|').map(str::to_owned).chain([random(36)]).collect();
    let text = prop::collection::vec(prop::sample::select(parts), 0..9).prop_map(|p| p.concat());
    let config = ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() };
    proptest!(config, |(key in &text, first in &text, second in &text)| {
        let json = json!({key: first, "z": [second, 48151623]}).to_string();
        let masked = masker.mask("", &json);
        prop_assert!(serde_json::from_str::<Value>(&masked).is_ok(), "{masked}");
        prop_assert_eq!(&masker.mask("", &masked), &masked);
        let outer = json!([json]).to_string();
        let [inner]: [String; 1] = serde_json::from_str(&built_in.mask("", &outer)).unwrap();
        prop_assert!(serde_json::from_str::<Value>(&inner).is_ok(), "{inner}");
        let plain = masker.mask("", &first);
        prop_assert_eq!(&masker.mask("", &plain), &plain);
    });
}
