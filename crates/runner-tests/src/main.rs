//! Stands in for weir in this package's tests, in the current folder.
//!
//! `run SCRIPT [LEASE_MS]` runs a session of the task `one`, and `land CHECK` lands its branch.

mod defaults;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use weir_runner::{Control, GUARD_ARG, guard_main};

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == GUARD_ARG) {
        return guard_main(env::args_os().skip(2));
    }
    let (here, me) = (env::current_dir().expect("a folder"), env::current_exe().expect("a path"));
    let (mut runner, control) = (defaults::runner(&here, &me), Control::new());
    match args.as_slice() {
        [verb, script, lease @ ..] if verb == "run" => {
            if let [millis] = lease {
                control.extend(Duration::from_millis(millis.parse().expect("a number")));
            }
            let job = defaults::job(1, "one");
            println!("{}", runner.run(&defaults::agent(script), &job, &control).outcome);
            runner.release(&job);
        }
        [verb, check] if verb == "land" => {
            runner.check = Some(defaults::sh(check));
            println!(
                "{:?}",
                runner.land(&defaults::landing("one", "weir/tasks/one"), &|_| Ok(()), &|| true, &control)
            );
        }
        _ => return ExitCode::FAILURE,
    }
    ExitCode::SUCCESS
}
