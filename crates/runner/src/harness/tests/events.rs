use std::fs;

use serde_json::json;
use weir_core::{Limit, Outcome::*};

use super::*;

const OK: Ending = Ending::Exited(0);
const ERROR: Ending = Ending::Exited(1);

fn until(second: i64) -> Option<Limit> {
    Some(Limit { resets_at: Timestamp::from_second(second).ok() })
}

fn windows(answer: &Answer) -> Vec<(u32, f64)> {
    answer.usage.reading.iter().flat_map(|reading| &reading.windows).map(|w| (w.minutes, w.used)).collect()
}

/// The event in which each CLI prints what its model said.
fn says(harness: Harness, text: &str) -> Value {
    match harness {
        Harness::Claude => json!({"type": "assistant", "session_id": "s",
            "message": {"model": "m", "content": [{"type": "text", "text": text}]}}),
        Harness::Codex => json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}}),
        Harness::Gemini => {
            json!({"type": "message", "timestamp": "t", "role": "assistant", "content": text, "delta": true})
        }
        Harness::Opencode => json!({"type": "text", "sessionID": "s", "part": {"text": text}}),
        Harness::Gptme => json!({"type": "message", "timestamp": "t", "role": "assistant", "content": text}),
    }
}

#[test]
fn a_run_that_never_reached_the_model_is_unavailable_however_it_ended() {
    for &harness in Harness::ALL {
        for ending in [OK, ERROR, Ending::Signalled(9), Ending::TimedOut] {
            assert_eq!(read(reader(harness), &[], ending).outcome, Unavailable, "{harness} {ending}");
        }
        let note = read(reader(harness), &[json!("bad config")], ERROR).note.unwrap();
        assert_eq!(note, "exited with status 1 before the model answered: bad config");
    }
}

#[test]
fn prose_about_limits_is_only_prose() {
    let prose = "You've hit your usage limit: 429 usage_limit_reached, exhausted your daily quota.";
    for &harness in Harness::ALL {
        for (ending, outcome) in [(OK, Done), (ERROR, Failed), (Ending::TimedOut, Failed)] {
            let answer = read(reader(harness), &[says(harness, prose)], ending);
            assert_eq!(
                (answer.outcome, answer.usage.limit, &*answer.text),
                (outcome, None, prose),
                "{harness}"
            );
        }
    }
}

#[test]
fn a_timeout_is_an_outage_only_while_the_cli_is_still_retrying() {
    for (harness, retry) in [
        (Harness::Claude, json!({"type": "system", "subtype": "api_retry", "error": "server_error"})),
        (Harness::Codex, json!({"type": "error", "message": "Reconnecting"})),
        (Harness::Gemini, json!("Attempt 2 failed with status 500.")),
        (Harness::Gptme, json!("· WARNING  OpenAI API transient error (status 500)")),
    ] {
        let outcome = |output: &[Value]| read(reader(harness), output, Ending::TimedOut).outcome;
        assert_eq!(outcome(&[says(harness, "Hm."), retry.clone()]), Unavailable, "{harness}");
        assert_eq!(outcome(&[retry, says(harness, "Hm.")]), Failed, "{harness}");
    }
}

fn claude_quota(window: &str, week_used: f64, overage: bool) -> Value {
    json!({"type": "rate_limit_event", "rate_limit_info": {
        "status": "rejected", "rateLimitType": window, "isUsingOverage": overage,
        "resetsAt": if window == "five_hour" { 100 } else { 900 },
        "unifiedWindows": {
            "five_hour": {"utilization": 0.5, "resetsAt": 100},
            "seven_day": {"utilization": week_used, "resetsAt": 900}}}})
}

#[test]
fn claudes_limit_lasts_until_the_last_spent_window_resets() {
    let spent =
        json!({"type": "result", "is_error": true, "api_error": "usage_limit_reached", "result": "Spent"});
    for (window, week_used, reset) in
        [("five_hour", 0.2, 100), ("seven_day", 1.0, 900), ("five_hour", 1.0, 900)]
    {
        let answer =
            read(reader(Harness::Claude), &[claude_quota(window, week_used, false), spent.clone()], ERROR);
        assert_eq!((answer.outcome, answer.usage.limit), (Unavailable, until(reset)));
    }
}

#[test]
fn claudes_paid_overage_is_a_limit_though_the_session_succeeds() {
    let output = [claude_quota("five_hour", 0.2, true), says(Harness::Claude, "weir: done")];
    let answer = read(reader(Harness::Claude), &output, OK);
    assert_eq!((answer.outcome, answer.usage.limit), (Done, until(100)));
    assert_eq!(windows(&answer), [(300, 1.0), (10080, 0.2)]);
}

#[test]
fn claudes_errors_in_mid_session_are_told_apart() {
    for (mut result, outcome) in [
        (json!({"terminal_reason": "api_error", "api_error_status": 429}), Unavailable),
        (json!({"terminal_reason": "api_error", "api_error": "connection_failed"}), Unavailable),
        (json!({"subtype": "error_max_budget_usd"}), Unavailable),
        (json!({"terminal_reason": "api_error", "api_error_status": 400}), Failed),
        (json!({"subtype": "error_max_turns"}), Failed),
    ] {
        (result["type"], result["is_error"]) = (json!("result"), json!(true));
        let output = [says(Harness::Claude, "weir: done"), claude_quota("five_hour", 0.2, false), result];
        // An interrupted Claude exits with 0.
        let answer = read(reader(Harness::Claude), &output, OK);
        assert_eq!((answer.outcome, answer.usage.limit), (outcome, None), "{}", output[2]);
    }
}

#[test]
fn claudes_tokens_count_each_message_once_until_the_total_comes() {
    let message = |id, output| json!({"type": "assistant", "message": {"id": id, "usage": {"input_tokens": 100, "output_tokens": output}}});
    let total = json!({"type": "result", "total_cost_usd": 0.25,
        "modelUsage": {"big": {"inputTokens": 200, "cacheReadInputTokens": 40}, "small": {"outputTokens": 60}}});
    let output = [message("a", 1), message("b", 5), message("a", 20), total.clone(), total];
    assert_eq!(read(reader(Harness::Claude), &output[..3], Ending::TimedOut).usage.tokens, Some(225));
    let usage = read(reader(Harness::Claude), &output, OK).usage;
    assert_eq!((usage.tokens, usage.cost_usd), (Some(300), Some(0.25)));
}

#[test]
fn a_subagents_word_is_not_claudes() {
    let mut subagent = says(Harness::Claude, "weir: blocked");
    subagent["parent_tool_use_id"] = json!("t");
    assert_eq!(
        read(reader(Harness::Claude), &[says(Harness::Claude, "weir: empty"), subagent], OK).outcome,
        Empty
    );
}

/// A Codex session with the weekly window spent, begun the day before another's.
fn codex_session(has_credits: bool, error: Option<Value>) -> Answer {
    let home = tempfile::tempdir().unwrap();
    let count = json!({"type": "event_msg", "payload": {"type": "token_count",
        "info": {"total_token_usage": {"input_tokens": 70, "cached_input_tokens": 30, "output_tokens": 7}},
        "rate_limits": {"credits": {"has_credits": has_credits}, "secondary": null,
            "primary": {"used_percent": 100, "window_minutes": 10080, "resets_at": 900}}}});
    let blank = json!({"type": "event_msg", "payload": {"type": "token_count", "info": null}});
    let end = json!({"type": "event_msg", "payload": {"type": "task_complete", "error": {"codex_error_info": error}}});
    let ours = format!("{count}\n{count}\n{blank}\n{end}\n");
    for (day, thread, text) in [("2026/12/31", "ours", ours.as_str()), ("2027/01/01", "other", "")] {
        let folder = home.path().join("sessions").join(day);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("rollout-noon-{thread}.jsonl")), text).unwrap();
    }
    let env = BTreeMap::from([("CODEX_HOME".into(), home.path().into()), ("HOME".into(), "/none".into())]);
    let reader = Program::Harness(Harness::Codex).launch(&Request { env: &env, ..request() }).reader;
    let mut output =
        vec![json!({"type": "thread.started", "thread_id": "ours"}), says(Harness::Codex, "Hm.")];
    output.extend(error.is_some().then(|| json!({"type": "turn.failed", "error": {"message": "No"}})));
    read(reader, &output, if error.is_some() { ERROR } else { OK })
}

#[test]
fn codexs_rollout_gives_its_tokens_quota_and_kind_of_failure() {
    for (has_credits, error, outcome, limit) in [
        (false, None, Done, None),
        (true, None, Done, until(900)),
        (false, Some(json!("usage_limit_exceeded")), Unavailable, until(900)),
        (
            false,
            Some(json!({"response_too_many_failed_attempts": {"http_status_code": 429}})),
            Unavailable,
            None,
        ),
        (false, Some(json!("context_window_exceeded")), Failed, None),
    ] {
        let answer = codex_session(has_credits, error.clone());
        assert_eq!((answer.outcome, answer.usage.limit), (outcome, limit), "{error:?}");
        assert_eq!((answer.usage.tokens, windows(&answer)), (Some(77), vec![(10080, 1.0)]));
    }
}

#[test]
fn codexs_broken_sandbox_is_a_denial_and_a_failing_command_is_not() {
    let ran = |output| json!({"type": "command_execution", "status": "failed", "aggregated_output": output});
    let edit = json!({"type": "file_change", "status": "failed", "changes": [{"path": "a"}]});
    let output = [edit, ran("bwrap: no namespaces\n"), ran("1 test failed")]
        .map(|item| json!({"type": "item.completed", "item": item}));
    assert_eq!(
        read(reader(Harness::Codex), &output, OK).denied,
        ["edit: a", "its sandbox: bwrap: no namespaces"]
    );
}

#[test]
fn geminis_answer_is_the_deltas_after_its_last_tool() {
    let say = |text| says(Harness::Gemini, text);
    let output = [
        say("weir: blocked"),
        json!({"type": "tool_use", "tool_id": "1", "tool_name": "shell", "parameters": {"command": "rm x"}}),
        json!({"type": "tool_result", "tool_id": "1", "error": {"type": "policy_violation"}}),
        say("weir: em"),
        say("pty"),
    ];
    let answer = read(reader(Harness::Gemini), &output, OK);
    assert_eq!((&*answer.text, answer.denied), ("weir: empty", vec!["shell: rm x".into()]));
}

#[test]
fn geminis_spent_quota_is_a_limit_and_a_busy_server_is_not() {
    for (message, limit) in [
        ("[API Error: You have exhausted your daily quota.]", Some(Limit { resets_at: None })),
        ("[API Error: Slow down]", None),
    ] {
        let result = json!({"type": "result", "status": "error", "error": {"message": message}});
        let answer =
            read(reader(Harness::Gemini), &[says(Harness::Gemini, "Hm."), result], Ending::Exited(173));
        assert_eq!((answer.outcome, answer.usage.limit), (Unavailable, limit));
    }
}

#[test]
fn opencodes_failure_headers_tell_a_limit_from_a_busy_server() {
    for (percent, used, limit) in [("100", 1.0, until(100)), ("40", 0.4, None)] {
        let headers = json!({"x-codex-primary-used-percent": percent,
            "x-codex-primary-window-minutes": "300", "x-codex-primary-reset-at": "100"});
        let error = json!({"type": "error",
            "error": {"name": "APIError", "data": {"statusCode": 429, "responseHeaders": headers}}});
        let answer = read(reader(Harness::Opencode), &[says(Harness::Opencode, "Hm."), error], ERROR);
        assert_eq!(
            (answer.outcome, answer.usage.limit, windows(&answer)),
            (Unavailable, limit, vec![(300, used)])
        );
    }
}

#[test]
fn opencode_can_recover_from_an_error() {
    let overflow = json!({"type": "error", "error": {"name": "ContextOverflowError"}});
    assert_eq!(
        read(reader(Harness::Opencode), &[overflow, says(Harness::Opencode, "weir: done")], OK).outcome,
        Done
    );
}

#[test]
fn gptmes_word_outlasts_its_closing_questions_but_not_more_work() {
    let outcome = |last| {
        let output = ["weir: blocked why?", last].map(|text| says(Harness::Gptme, text));
        read(reader(Harness::Gptme), &output, OK).outcome
    };
    assert_eq!(outcome("Yes, finished.\n@complete(1): {}"), Blocked);
    assert_eq!(outcome("I see now.\n@save(1): {}"), Done);
}

#[test]
fn gptmes_wrapped_log_tells_a_limit_from_an_outage() {
    for (code, first, second, limit) in [
        (75, "Error code: 429 - {'type': 'usage_limit_reached', 'resets_at':", "100}", until(100)),
        (75, "Error code: 429 - {'type':", "'rate_limit_exceeded'}", None),
        (1, "Error code:", "500", None),
    ] {
        let log =
            ["· ERROR  Fatal error occurred".into(), format!("· ERROR  {first}"), format!("     {second}")];
        let output = [[says(Harness::Gptme, "Hm.")].as_slice(), &log.map(Value::from)].concat();
        let answer = read(reader(Harness::Gptme), &output, Ending::Exited(code));
        assert_eq!((answer.outcome, answer.usage.limit), (Unavailable, limit), "{first}");
    }
}

#[test]
fn a_transcript_shows_words_tools_and_errors_and_hides_bookkeeping() {
    for &harness in Harness::ALL {
        assert_eq!(
            readable(&says(harness, "Fixed \x1b[31mit.").to_string()).unwrap(),
            "Fixed it.",
            "{harness}"
        );
    }
    let input = json!({"command": "make\n  all"});
    for (event, shown) in [
        (
            json!({"type": "assistant", "session_id": "s",
                "message": {"content": [{"type": "tool_use", "name": "Bash", "input": input}]}}),
            Some("→ Bash: make all"),
        ),
        (
            json!({"type": "item.started", "item": {"type": "command_execution", "command": "ls"}}),
            Some("→ shell: ls"),
        ),
        (
            json!({"type": "tool_use", "timestamp": "t", "tool_name": "sh", "parameters": input}),
            Some("→ sh: make all"),
        ),
        (says(Harness::Gptme, r#"@save(1): {"path": "a"}"#), Some("→ save: a")),
        (json!({"type": "error", "sessionID": "s", "error": {"data": {"message": "No"}}}), Some("! No")),
        (json!({"type": "system", "subtype": "init", "session_id": "s"}), None),
        (json!({"type": "turn.started"}), None),
        (json!({"type": "step_start", "sessionID": "s"}), None),
        (json!({"type": "message", "timestamp": "t", "role": "user", "content": "The brief"}), None),
        (json!({"type": "a command's own"}), Some(r#"{"type":"a command's own"}"#)),
    ] {
        assert_eq!(readable(&event.to_string()).as_deref(), shown, "{event}");
    }
    assert_eq!(readable("  plain text").unwrap(), "  plain text");
}
