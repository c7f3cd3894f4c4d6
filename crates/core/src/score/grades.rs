//! The terms that follow a category's grades: `quality` and `quality_drag`.

use super::{Subject, Tally};
use crate::quality::PAR;
use crate::{Kind, Standing};

/// A task is wanted whatever its category promises, so only lanes are worth exploring with a draw.
pub(super) fn quality(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let category = of.category();
    let known = of.board.snapshot.fleet.quality.get(category).filter(|quality| quality.is_known());
    let Some(belief) = known.map(|quality| quality.belief) else { return };
    let draw = of.board.draws.get(category).filter(|_| of.candidate.work.kind != Kind::Task);
    tally.add(of.weights().quality * (draw.unwrap_or(&belief) - PAR), || match draw {
        Some(draw) => format!("{category} grades {belief:.2} lately, and this hour's draw is {draw:.2}"),
        None => format!("{category} grades {belief:.2} lately"),
    });
}

/// With nowhere better to go, a penalty would only shuffle the agent between poor choices.
pub(super) fn quality_drag(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let category = of.category();
    let Some(quality) = of.board.snapshot.fleet.quality.get(category) else { return };
    if quality.standing() == Standing::Low && of.has_better {
        tally.add(of.weights().quality_drag, || {
            format!(
                "{category} averages {:.3} over {} sessions, and better work is open",
                quality.mean, quality.n
            )
        });
    }
}
