use serde_json::json;

use super::*;

fn launch(
    harness: Harness,
    permissions: Permissions,
    check: &[&str],
) -> (Vec<String>, Vec<(String, String)>) {
    let check: Vec<String> = check.iter().map(|&word| word.into()).collect();
    let check = Some(check.as_slice()).filter(|check| !check.is_empty());
    let launch = Program::Harness(harness).launch(&Request { permissions, check, ..request() });
    (launch.argv, launch.env)
}

#[test]
fn edit_allows_the_check_as_a_shell_would_spell_it() {
    let check = ["make", "-C", "my app"];
    let last_argument = |harness| launch(harness, Permissions::Edit, &check).0.pop().unwrap();
    assert_eq!(last_argument(Harness::Claude), "--allowedTools=Bash(make -C 'my app')");
    assert_eq!(last_argument(Harness::Gemini), "--allowed-tools=run_shell_command(make -C 'my app')");
    let (_, rules) = launch(Harness::Opencode, Permissions::Edit, &check).1.pop().unwrap();
    assert!(rules.contains(r#""bash":{"*":"deny","make -C 'my app'":"allow"}"#), "{rules}");
    assert_eq!(serde_json::from_str::<Value>(&rules).unwrap()["edit"], json!("allow"));
}

#[test]
fn a_check_that_would_widen_the_rule_gets_none() {
    for &harness in Harness::ALL {
        for word in ["*", "test:*", "a?", "x) Bash(rm", "a\nb", "a\\"] {
            let without = launch(harness, Permissions::Edit, &[]);
            assert_eq!(launch(harness, Permissions::Edit, &["make", word]), without, "{harness} {word}");
        }
    }
    let list = launch(Harness::Gemini, Permissions::Edit, &["make", "a,web_fetch,b"]);
    assert_eq!(list, launch(Harness::Gemini, Permissions::Edit, &[]));
}

#[test]
fn a_judge_may_not_run_the_check_and_no_two_levels_are_alike() {
    for &harness in Harness::ALL {
        let [read, edit, full] = [Permissions::Read, Permissions::Edit, Permissions::Full]
            .map(|level| launch(harness, level, &["make"]));
        assert_eq!(read, launch(harness, Permissions::Read, &[]), "{harness}");
        assert!(read != edit && edit != full && full != read, "{harness}");
    }
}

#[test]
fn a_models_name_is_never_an_option() {
    for &harness in Harness::ALL {
        let argv = Program::Harness(harness).launch(&Request { model: Some("--yolo"), ..request() }).argv;
        assert_eq!([&argv[0], argv.last().unwrap()], [harness.executable(), "--model=--yolo"]);
    }
}

#[test]
fn claude_gets_what_is_left_of_the_budget() {
    for (usd, option) in [(2.5, "--max-budget-usd=2.5000"), (0.0, "--max-budget-usd=0.0001")] {
        let launch =
            Program::Harness(Harness::Claude).launch(&Request { budget_usd: Some(usd), ..request() });
        assert_eq!(launch.argv.last().unwrap(), option);
    }
}

#[test]
fn no_api_key_is_a_login_variable() {
    for &harness in Harness::ALL {
        let names = Program::Harness(harness).login_variables();
        assert!(!names.iter().any(|name| name.contains("KEY") || name.starts_with("ANTHROPIC")), "{harness}");
    }
}
