//! Each input past its limit is refused by name, with the memory that weir may take capped.

use crate::kit::{Ran, Scene, WEIR, assert_has};

const MIB: u64 = 1 << 20;

/// A config that reads the file, and the file's name.
type Input = (&'static str, &'static str);

const CONFIG: Input = ("", "weir.toml");
const TASK: Input = ("[source.s]\nkind = 'markdown'", "tasks/a.md");
const BEADS: Input = ("[source.s]\nkind = 'beads'\npath = 'f'", "f");
const LIST: Input = ("[source.s]\nkind = 'json'\npath = 'f'", "f");
const SUPPLY: Input = ("[lane.l]\nprompt = 'p'\nsupply = { path = 'f' }", "f");
const GATE: Input = ("[gate.g]\nbelow = 1\nvalue = { path = 'f' }", "f");
const USAGE: Input = ("[pool.p]\nusage = { path = 'f' }", "f");
const HISTORY: Input = ("[agent.a]\nhistory = { path = 'f' }", "f");

/// All that a command says, which must fail and not crash, within 512 MiB.
#[track_caller]
fn refusal(scene: &Scene, args: &[&str]) -> String {
    let mut capped = scene.program("sh");
    capped.args(["-c", "ulimit -d 524288 && exec \"$@\"", "sh", WEIR, "--json"]).args(args);
    let Ran { code, stdout, stderr } = Ran::of(capped.output().unwrap());
    assert!(matches!(code, Some(1 | 2)), "{code:?}: {stderr}");
    stdout + &stderr
}

#[track_caller]
fn check((config, file): Input, content: String, said: &str) {
    assert_has(refusal(Scene::new().config(config).write(file, content), &["doctor"]), said);
}

#[test]
fn a_file_that_is_too_large_is_refused_unread() {
    let cases = [
        (CONFIG, 1),
        (TASK, 16),
        (BEADS, 1024),
        (LIST, 256),
        (SUPPLY, 256),
        (GATE, 1),
        (USAGE, 1),
        (HISTORY, 1024),
    ];
    for ((config, file), most) in cases {
        let scene = Scene::new();
        scene.config(config).write(file, "");
        let sparse = std::fs::File::options().write(true).open(scene.root.join(file)).unwrap();
        sparse.set_len(most * MIB + 1).unwrap();
        assert_has(refusal(&scene, &["doctor"]), &format!(" {most} MiB"));
    }
}

#[test]
fn what_never_ends_is_cut_off() {
    let scene = Scene::new();
    scene.config("[gate.g]\nbelow = 1\nvalue = { command = ['yes'], timeout = '5m' }");
    assert_has(refusal(&scene, &["doctor"]), "limit of 64 MiB");
    scene.config("");
    assert_has(
        refusal(&scene, &["report", "routing", "--decisions", "/dev/zero"]),
        ":1: is larger than the limit of 16",
    );
    assert_has(refusal(&scene, &["--config", "/dev/zero", "ready"]), "at most 1 MiB");
    assert_has(
        refusal(scene.config(&GATE.0.replace("'f'", "'/dev/zero'")), &["doctor"]),
        "not a regular file",
    );
}

#[test]
fn deep_nesting_is_refused() {
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    check(CONFIG, format!("a = {deep}"), "limit of 80");
    check(TASK, format!("---\na: {}\n---\n", "- ".repeat(50_000).replacen('-', "\n-", 1)), "deeper than 32");
    for input in [LIST, SUPPLY] {
        check(input, format!(r#"[{{"id": 1, "body": {deep}}}]"#), "limit of 127");
    }
    for input in [BEADS, USAGE, HISTORY] {
        check(input, format!("{{\"id\": 1, \"model\": {deep}}}\n"), "limit of 127");
    }
    check(SUPPLY, format!("<rss xmlns:a='a'><channel>{}", "<a:b>".repeat(50_000)), "nested 100 deep");
}

#[test]
fn small_files_that_stand_for_much_memory_are_refused() {
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    check(TASK, format!("---\na0: &a0 x\n{aliases}---\n"), "aliases stand for too much");
    check(TASK, format!("---\n{}---\n", "a: 1\n".repeat(60_000)), "limit of 256 KiB");
    let zeros = format!("[{}0]", "0,".repeat(7 << 20));
    check(BEADS, format!(r#"{{"id": 1, "labels": {zeros}}}"#), "limit of 100000 values");
    check(
        BEADS,
        format!("{{\"id\": 1, \"labels\": \"{}\"}}\n", "a,".repeat(90_000)).repeat(200),
        "5000000 labels",
    );
    check(LIST, zeros, "limit of 1000000 records");
    check(SUPPLY, format!("[{}0]", "0,".repeat(1 << 20)), "limit of 1000000 records");
    check(SUPPLY, format!("<rss><channel>{}", "<item/>".repeat(1 << 20)), "limit of 500000 elements");
    check(BEADS, "0\n".repeat(1 << 20), "limit of 1000000 records");
    check(HISTORY, "0\n".repeat(1 << 20), "limit of 1000000 records");
}
