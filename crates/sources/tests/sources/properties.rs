//! What holds for any input.

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use weir_core::{Link, TaskState};
use weir_sources::{Tracker, parse_duration, validate_supply};

use crate::close::closing;
use crate::workspace::{Shown, Workspace, source};

/// Text that is nearly YAML, JSON or XML gets further into a parser than noise does.
fn scraps() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let scraps = vec![
        "---\n", "\n", "\r\n", "  ", "- ", "? ", ": ", "state: ", "id: task-1\n", "requires: ", "assignee: ", "todo", "@",
        "é", "&a ", "*a", "!t ", "|\n", ">\n", "# ", "...\n", "'", "\"", "[", "]", "{", "}", ",", "null", "1e999", "\0",
        "{\"id\":\"a\"", "{\"uuid\":\"a\"", ",\"requires\":[\"a\"]", ",\"timestamp\":", "\"9999-12-31T23:59:59Z\"",
        "<rss>", "<feed>", "<channel>", "<item>", "</",
    ];
    prop::collection::vec(select(scraps), 0..12).prop_map(|scraps| scraps.concat())
}

fn front_matter_line() -> impl Strategy<Value = &'static str> {
    #[rustfmt::skip]
    let lines = vec![
        "", "# state: todo", "title: 'é: ✓'", "tags: [a,\n  b]", "tags:\n- a", "note: |\n  state: todo", "sub:\n  state: todo",
        "state:", "state: todo", "state: \"todo\" # why", "state:   'todo'", "state: !!str todo", "status: todo", "estate: todo",
    ];
    select(lines)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_sound_listing_or_a_message(text in scraps()) {
        let workspace = Workspace::new();
        let page = format!("---\n{text}\n---\n");
        workspace.write("tasks/a.md", &page).write("backlog/tasks/task-1 - A.md", &page);
        workspace.write(".beads/issues.jsonl", &text).write("tasks.json", format!("[{text}]"));
        for &tracker in Tracker::ALL {
            let listing = workspace.read(tracker);
            prop_assert!(!tracker.reads_folder() || !listing.tasks.is_empty() || !listing.problems.is_empty());
            for task in &listing.tasks {
                let in_range = |link: &Link| !matches!(link, Link::Requires(other) if *other >= listing.tasks.len());
                prop_assert!(task.links.iter().all(in_range));
                prop_assert!(source(tracker).text(&workspace.cx, task).is_ok());
                if tracker.reads_folder() && source(tracker).close(&workspace.cx, task, &closing()).is_ok() {
                    prop_assert_eq!(workspace.read(tracker).task(&task.id).state.clone(), TaskState::Finished);
                }
            }
        }
        let feed = workspace.feed("feed", &text);
        let is_listed = matches!(feed.supply(&workspace.cx, None).0, weir_core::Supply::Listed { .. });
        prop_assert_eq!(validate_supply(text.as_bytes()).is_ok(), is_listed);
        let errors = [feed.usage(&workspace.cx).err(), feed.history(&workspace.cx, None).err()];
        prop_assert!(errors.iter().flatten().all(|error| error.to_string().starts_with("feed")));
    }

    #[test]
    fn closing_changes_or_adds_one_line(lines in prop::collection::vec(front_matter_line(), 0..6), crlf: bool) {
        let before = format!("---\na: 1\n{}\n---\nstate: todo\n", lines.join("\n"));
        let before = if crlf { before.replace('\n', "\r\n") } else { before };
        let workspace = Workspace::new();
        let listing = workspace.write("tasks/a.md", &before).read(Tracker::Markdown);
        source(Tracker::Markdown).close(&workspace.cx, listing.task("a"), &closing()).unwrap();
        prop_assert_eq!(workspace.read(Tracker::Markdown).task("a").state.clone(), TaskState::Finished);

        let after = workspace.text("tasks/a.md");
        let (old, mut new): (Vec<_>, Vec<_>) = (before.split_inclusive('\n').collect(), after.split_inclusive('\n').collect());
        let changed = new.iter().position(|line| line.contains("done")).unwrap();
        prop_assert_eq!(new[changed].ends_with("\r\n"), crlf);
        if new.len() > old.len() { new.remove(changed); } else { new[changed] = old[changed]; }
        prop_assert_eq!(new, old);
    }

    #[test]
    fn a_duration_is_the_sum_of_its_parts(weeks in 0..99_i64, days in 0..99_i64, hours in 0..99_i64, minutes in 0..999_i64) {
        let sum = SignedDuration::from_mins(((weeks * 7 + days) * 24 + hours) * 60 + minutes);
        prop_assert_eq!(parse_duration(&format!("{weeks}w{days}d{hours}h{minutes}m")), Ok(sum));
        prop_assert_eq!(parse_duration(&format!("{weeks} weeks {days} days, {hours} hours {minutes} min")), Ok(sum));
    }
}

#[test]
fn what_is_no_fixed_length_of_time_is_refused() {
    for text in ["", "soon", "50", "-5m", "5m ago", "1 month", "99999999999999999999d"] {
        assert!(parse_duration(text).unwrap_err().to_string().contains("such as 30s"), "{text}");
    }
}
