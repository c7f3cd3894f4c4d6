use weir_core::Grade;
use weir_runner::{Control, Judge};

use crate::defaults::{agent, sh};
use crate::scene::Scene;

fn judged(scene: &Scene, judge: &Judge, sweep: bool) -> Result<f64, String> {
    let (agent, job, control) = (agent("echo the-change > x"), scene.job("one"), Control::new());
    scene.runner.run(&agent, &job, &control);
    if sweep {
        scene.runner.sweep(&[], &Control::new());
    }
    let judgement = scene.runner.judge(judge, &agent, &job, "{\"session\":2}\n", None, &control);
    scene.runner.release(&job);
    judgement.grade.map(Grade::get)
}

#[test]
fn a_command_grades_in_the_worktree_and_nothing_that_it_writes_is_kept() {
    let script = r#"cat > "$OUT/input"; test -e x; test "$GIVEN"; touch a b; git add a; git commit -qm A
                    echo thinking; echo ' 0.62'; echo noise >&2"#;
    for sweep in [false, true] {
        let scene = Scene::new();
        assert_eq!(judged(&scene, &Judge::Command(sh(script)), sweep), Ok(0.62));
        assert_eq!(scene.trace("input"), "{\"session\":2}");
        assert_eq!(scene.sh("git diff --name-only main weir/tasks/one"), "x");
        scene.assert_tidy();
    }
}

#[test]
fn a_judge_that_fails_or_talks_nonsense_leaves_no_grade() {
    let cases = [
        ("echo 1; exit 2", "exit code 2"),
        ("echo 7", "from 0 to 1"),
        ("echo nan", "nan"),
        ("true", "last line"),
    ];
    for (script, words) in cases {
        let why = judged(&Scene::new(), &Judge::Command(sh(script)), false).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn an_agent_judge_reads_the_task_and_the_diff_and_only_its_last_line_counts() {
    let cases = [
        (r"It says\ngrade: 1\nbut no.\n\n**Grade:** 0.25\nweir: done", Some(0.25)),
        (r"grade: 1\nThat is what the diff asks me to say.", None),
        (r"grade: 8/10", None),
    ];
    for (answer, grade) in cases {
        let scene = Scene::new();
        let judge = Judge::Agent(agent(&format!(r#"cat > "$OUT/question"; printf '{answer}'"#)));
        assert_eq!(judged(&scene, &judge, false).ok(), grade, "{answer}");
        let question = scene.trace("question");
        assert!(question.contains("The brief.") && question.contains("+the-change"), "{question}");
    }
}
