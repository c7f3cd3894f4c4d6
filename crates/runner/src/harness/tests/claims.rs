use weir_core::Outcome::{self, *};

use super::*;

fn claimed(answer: &str) -> Option<(Outcome, Option<String>)> {
    let answer = command_prints(answer, Ending::Exited(0));
    answer.explicit.then_some((answer.outcome, answer.note))
}

#[test]
fn the_last_line_is_read_however_a_model_dresses_it() {
    for line in [
        "weir: empty",
        "`weir: empty`",
        "**weir: empty**",
        "**weir:** empty",
        "**Weir**: `EMPTY`.",
        "_weir: empty._",
        "weir:empty",
        "  weir : empty !  \r\n\r\n\n",
        "\u{feff}weir: empty",
        "- weir: empty",
        "> ## weir: empty",
        "```text\nweir: empty\n```",
        "\x1b[1mweir: empty\x1b[0m",
    ] {
        assert_eq!(claimed(line), Some((Empty, None)), "{line:?}");
    }
}

#[test]
fn a_note_keeps_its_own_text_and_loses_the_dressing() {
    for (line, note) in [
        ("weir: blocked which database?", "which database?"),
        ("weir: blocked: which database?", "which database?"),
        ("weir: blocked — which database?", "which database?"),
        ("weir: blocked - which database?", "which database?"),
        ("**weir: blocked** which database?", "which database?"),
        ("**`weir: blocked which database?`**", "which database?"),
        ("`weir: blocked` `a` or `b`", "`a` or `b`"),
        ("weir: blocked may I drop `users`", "may I drop `users`"),
        ("weir: blocked --force or not?", "--force or not?"),
        ("weir: blocked /etc is read-only", "/etc is read-only"),
        ("weir: blocked\n\n1. Which database?\n2. Which port?", "1. Which database?\n2. Which port?"),
        ("Which database?\n\nweir: blocked", "Which database?"),
        ("I need a key. weir: blocked", "I need a key."),
    ] {
        assert_eq!(claimed(line), Some((Blocked, Some(note.into()))), "{line:?}");
    }
}

#[test]
fn the_latest_claim_counts_and_done_needs_no_note() {
    assert_eq!(claimed("weir: progress half\nFixed the rest.\nweir: done"), Some((Done, None)));
    let weighed = "It is neither `weir: done` nor `weir: empty`.\nweir: progress more";
    assert_eq!(claimed(weighed), Some((Progress, Some("more".into()))));
}

#[test]
fn a_mention_is_no_claim() {
    for line in [
        "I would say weir: blocked if I were.",
        "+weir: blocked",
        "myweir: blocked",
        "weir: emptying the cache",
        "weir: empty_list is gone",
        "weir: progress.rs compiles",
        "weir: unavailable",
        "weir: done|progress|empty|blocked [note]",
        "weir: blocked <your question>",
    ] {
        assert_eq!(claimed(line), None, "{line:?}");
    }
}

#[test]
fn an_echoed_brief_claims_nothing_and_hides_no_later_claim() {
    for choices in [
        "- `weir: done` if it is finished\n- `weir: progress` and what is left,\n  if anything\n\
         - `weir: empty` if there is no need\n- `weir: blocked` and your question",
        "End with `weir: done`, `weir: progress`,\n`weir: empty` or `weir: blocked`.",
    ] {
        let brief = format!("The log said:\nweir: blocked no key\n\n\n\n## How to answer\n{choices}");
        assert_eq!(claimed(&brief), None, "{choices}");
        assert_eq!(claimed(&format!("{brief}\nweir: progress next")), Some((Progress, Some("next".into()))));
    }
}

#[test]
fn a_commands_ending_outranks_its_word() {
    for (ending, outcome, note) in [
        (Ending::Exited(1), Failed, "exited with status 1: weir: done"),
        (Ending::Exited(75), Unavailable, "exited with status 75: weir: done"),
        (Ending::Signalled(9), Failed, "was killed by signal 9: weir: done"),
        (Ending::TimedOut, Failed, "timed out: weir: done"),
        (Ending::Stopped, Unavailable, "was stopped by weir"),
    ] {
        let answer = command_prints("weir: done", ending);
        assert_eq!((answer.outcome, answer.explicit, answer.note.as_deref()), (outcome, false, Some(note)));
    }
    let silent = command_prints("", Ending::Exited(0));
    assert_eq!((silent.outcome, silent.explicit, silent.note), (Done, false, None));
}

#[test]
fn a_flood_of_output_is_bounded_and_its_last_line_still_counts() {
    let flood = format!("{}\n", "é".repeat(50_000)).repeat(20);
    let answer = command_prints(&format!("{flood}weir: progress {}", "é".repeat(100_000)), Ending::Exited(0));
    assert_eq!(answer.outcome, Progress);
    assert!(answer.text.len() <= text::Tail::MAX);
    assert!(answer.note.is_some_and(|note| note.len() <= text::MAX_NOTE && note.ends_with("é…")));
}
