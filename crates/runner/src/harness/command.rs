//! Any program as an agent: its stdout is its answer, and its exit status is all that it reports.

use super::report::{Fault, Report};
use super::{Ending, Launch, Reader};

/// `EX_TEMPFAIL` in sysexits.h.
const UNAVAILABLE: i32 = 75;

pub(super) fn launch(argv: &[String]) -> Launch {
    Launch { argv: argv.to_vec(), env: Vec::new(), reader: Reader::of_text() }
}

pub(super) fn finish(ending: Ending, report: &mut Report) {
    // weir cannot see whether a command has a model, so it gets no benefit of that doubt.
    report.reached_model = true;
    if ending == Ending::Exited(UNAVAILABLE) {
        report.fault = Some(Fault::Unavailable(report.explained(ending)));
    }
}
