use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use weir_core::Outcome;

use super::*;

/// Events made of the real keys and words, put together at random.
fn event() -> impl Strategy<Value = Value> {
    let words = |text: &'static str| select(text.split_whitespace().collect::<Vec<_>>());
    let kinds = "assistant result rate_limit_event item.completed turn.failed turn.completed message \
                 tool_use step_finish error text";
    let keys = "message usage input_tokens output_tokens total_cost_usd is_error item type text role content \
                metadata cost part tokens input error data status rate_limit_info resetsAt isUsingOverage \
                session_id sessionID timestamp";
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        select(vec![0, 429, i64::MAX as u64, u64::MAX]).prop_map(Value::from),
        words(kinds).prop_map(Value::from),
        "\\PC{0,12}".prop_map(Value::from),
    ];
    let object = move |value| prop::collection::vec((words(keys), value), 0..8).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(2, 32, 8, object);
    (words(kinds), object(value.boxed())).prop_map(|(kind, mut event)| {
        event["type"] = kind.into();
        event
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn odd_events_give_sound_figures_and_a_failed_process_never_delivers(
        output in prop::collection::vec(event(), 0..8),
        code in any::<i32>().prop_filter("a failure", |&code| code != 0),
    ) {
        for &harness in Harness::ALL {
            let answer = read(reader(harness), &output, Ending::Exited(code));
            prop_assert!(matches!(answer.outcome, Outcome::Failed | Outcome::Unavailable));
            prop_assert!(answer.note.is_some_and(|note| note.len() <= text::MAX_NOTE));
            prop_assert!(answer.usage.cost_usd.is_none_or(|usd| usd.is_finite() && usd >= 0.0));
        }
        for shown in output.iter().filter_map(|event| readable(&event.to_string())) {
            prop_assert!(!shown.contains('\x1b'));
        }
    }

    #[test]
    fn any_words_give_an_outcome_that_an_agent_may_claim(
        text in "(weir|WEIR: |:|done|blocked|empty|unavailable|[ \n`*_.|<>—İ]|\\PC){0,30}",
    ) {
        let answer = command_prints(&text, Ending::Exited(0));
        prop_assert!(answer.explicit || answer.outcome == Outcome::Done);
        prop_assert!(!matches!(answer.outcome, Outcome::Unavailable | Outcome::Failed));
    }

    #[test]
    fn a_closing_line_is_read_whatever_prose_comes_first(
        prose in "(\\PC{0,40}\n){0,5}",
        outcome in select(vec![Outcome::Done, Outcome::Progress, Outcome::Empty, Outcome::Blocked]),
        markup in select(vec!["", "`", "**", "_"]),
        note in "[a-z][a-z ,`é]{0,20}[a-z?]",
    ) {
        let answer = command_prints(&format!("{prose}{markup}weir: {outcome} {note}{markup}\n"), Ending::Exited(0));
        prop_assert_eq!((answer.outcome, answer.note), (outcome, Some(note)));
    }

    #[test]
    fn a_shell_reads_a_shell_line_back_as_the_same_words(words in prop::collection::vec("[ -~é\n]{0,8}", 1..4)) {
        let script = format!("printf '%s\\0' {}", shell_line(&words));
        let printed = Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        prop_assert_eq!(String::from_utf8(printed).unwrap(), words.join("\0") + "\0");
    }
}
