use colony::{Code, Reason, text};
use config::limits;
use githost::tree::{Change, Finder};
use githost::{ObjectId, RepoPath, Result};

use crate::explain::{self, Obstacle};
use crate::lanes::Context;

/// One thing that is wrong with what a change would land.
pub struct Objection {
    pub code: Code,
    pub text: String,
    /// The files of which one, by changing on trunk since the base, has made it so.
    pub suspects: Vec<RepoPath>,
}

impl Objection {
    pub fn new(code: Code, text: String) -> Self {
        Self { code, text: text::line(&text), suspects: Vec::new() }
    }
}

/// Why a change goes back, naming and quoting any landings that have a part in it. `objections` is not empty.
pub fn reason(context: Context<'_>, base: ObjectId, objections: &[Objection]) -> Result<Reason> {
    let (mut finder, mut clauses, mut obstacles) =
        (Finder::new(context.objects), Vec::new(), Vec::<Obstacle>::new());
    let (told, untold) = objections.split_at(objections.len().min(limits::QUOTED_FILES));
    for Objection { code, text, suspects } in told {
        let mut clause = text.clone();
        for path in suspects {
            let moved = Change {
                path: path.clone(),
                before: finder.lookup(base, path)?,
                after: finder.lookup(context.trunk, path)?,
            };
            if moved.before != moved.after {
                let winner = context.history.last_landing_on(path)?;
                clause.extend(winner.map(|winner| format!(" ({} by {})", winner.proposal, winner.agent)));
                if obstacles.iter().all(|known| known.moved.path != *path) {
                    obstacles.push(Obstacle { code: *code, moved, what: String::new(), is_quoted: true });
                }
                break;
            }
        }
        clauses.push(clause);
    }
    clauses.extend((!untold.is_empty()).then(|| format!("and {} more", untold.len())));

    let mut detail: String =
        untold.iter().take(limits::QUOTED_LINES).map(|objection| format!("{}\n", objection.text)).collect();
    detail += &if obstacles.is_empty() {
        "Put that right in the same change, and propose it again.".into()
    } else {
        explain::reason(context.objects, context.history, &obstacles)?.detail
    };
    detail += "\nIf you are sure that this is no fault, propose it with `appeal`, and a person will judge.";
    Ok(Reason::new(objections[0].code, clauses.join("; ")).with_detail(detail))
}
