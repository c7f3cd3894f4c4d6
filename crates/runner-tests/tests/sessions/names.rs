use std::collections::BTreeSet;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_core::{Kind, Work};
use weir_runner::branch_name;

use crate::defaults::job;

fn of_id(id: &str) -> String {
    branch_name(&job(1, id).work)
}

#[test]
fn plain_ids_stay_as_they_are() {
    for id in ["fix-login", "bd-a1b2.3", "42", "a_b--c"] {
        assert_eq!(of_id(id), format!("weir/tasks/{id}"));
    }
    assert!(of_id("TASK-1").starts_with("weir/tasks/task-1--"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn different_work_gets_different_valid_branches(
        mut ids in prop::collection::btree_set(r"([aA._/ @{-]|\.lock|_standing|_refresh){0,4}|.{0,9}|a{60,300}", 12),
    ) {
        // An id may even spell the name that another one was given.
        ids.extend(ids.clone().iter().map(|id| of_id(id).replace("weir/tasks/", "")));
        let lanes = [Kind::Standing, Kind::Refresh].map(|kind| branch_name(&Work { id: None, kind, ..job(1, "").work }));
        let names: BTreeSet<_> = ids.iter().map(|id| of_id(id)).chain(lanes).map(|name| name.to_lowercase()).collect();
        prop_assert_eq!(names.len(), ids.len() + 2);
        for name in names {
            prop_assert!(name.len() < 100 && name.split('/').count() == 3, "{}", name);
            prop_assert!(Command::new("git").args(["check-ref-format", &name]).status()?.success(), "{}", name);
        }
    }

    #[test]
    fn git_takes_the_branch_of_any_source_and_id(
        pairs in prop::collection::vec([r"([a.@{}/\\~^:?*\[ \x00-\x1f\x7fé-]|\.lock|HEAD){0,5}"; 2], 12),
    ) {
        for [source, id] in pairs {
            let name = branch_name(&Work { source, ..job(1, &id).work });
            let checked = Command::new("git").args(["check-ref-format", "--branch", &name]).output()?;
            prop_assert_eq!(String::from_utf8_lossy(&checked.stdout), format!("{name}\n"));
        }
    }
}
