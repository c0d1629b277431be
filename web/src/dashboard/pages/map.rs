//! The repository as a treemap, with the field's marks on it.

use std::collections::{BTreeMap, HashMap};

use colony::{Mark, MarkKind};
use githost::RepoPath;
use service::ops::{Chart, Plot};

use super::kit::*;
use crate::dashboard::treemap::{Rect, squarify};

const WHOLE: Rect = Rect { x: 0.0, y: 0.0, width: 1100.0, height: 660.0 };
/// A letter's width, and a label's height.
const LETTER: f64 = 6.6;
const LABEL: f64 = 16.0;
const KINDS: [(MarkKind, &str, &str); 5] = [
    (MarkKind::Claim, "claim", "claimed"),
    (MarkKind::Need, "need", "needed"),
    (MarkKind::Trail, "trail", "landed lately"),
    (MarkKind::Failure, "failure", "returned lately"),
    (MarkKind::Danger, "danger", "rejected lately"),
];

#[derive(Deserialize)]
pub struct View {
    #[serde(default)]
    path: String,
    /// A moment of the event log.
    at: Option<u64>,
}

pub async fn show(desk: Arc<Desk>, View { path, at: moment }: View) -> Reply {
    let folder = super::code::path_or_root(&path)?;
    let Chart { plots, marks, moments, at } = desk.access.chart(folder.clone(), moment).await?;
    let (rects, gathered) = (lay_out(&plots), gather(&plots, &marks));
    let strongest = gathered
        .iter()
        .filter(|((kind, _), _)| *kind == MarkKind::Trail)
        .map(|(_, marks)| strength(marks))
        .fold(2.0, f64::max);
    let body = html! {
        (heading("Map", desk.crumbs("/map", &folder), html! {
            div.legend { @for (_, class, name) in KINDS { span { i class=(class) {} (name) } } }
        }))
        @if plots.len() < 2 {
            (empty("There are no files here.", "Once trunk has some, this shows who works where."))
        } @else {
            div.pan { svg.map viewBox={ "0 0 " (WHOLE.width) " " (WHOLE.height) } role="img" aria-label="The repository's files, with marks" {
                g { @for (plot, rect) in plots.iter().zip(&rects).skip(1) { (ground(&desk, plot, *rect)) } }
                g.marks { @for ((kind, at), marks) in gathered { (mark(kind, at, rects[at], &marks, strongest)) } }
                g.names { @for (plot, rect) in plots.iter().zip(&rects).skip(1).filter(|(_, rect)| has_label(**rect)) {
                    g.bold[plot.is_folder] { (label(*rect, rect.y + 13.0, &name_of(&plot.path))) }
                } }
            } }
        }
        form.replay action=(desk.at("/map")) {
            input type="hidden" name="path" value=(path);
            button type="button" data-play { "Replay" }
            input type="range" name="at" min="1" max=(moments) value=(moment.unwrap_or(moments)) aria-label="Moment";
            output { @if let Some(at) = at { (self::moment(at)) } @else { (badge("live")) } }
            @if moment.is_some() { a href=(desk.file_at("/map", &folder)) { "Go live" } }
        }
    };
    Ok(if moment.is_some() { Answer::page("Map", body) } else { Answer::live("Map", body) })
}

fn lay_out(plots: &[Plot]) -> Vec<Rect> {
    let mut rects = vec![WHOLE; plots.len()];
    for (at, plot) in plots.iter().enumerate() {
        let inside = if at == 0 {
            WHOLE
        } else {
            rects[at].inset(2.0, if has_label(rects[at]) { LABEL } else { 0.0 })
        };
        // Areas grow more slowly than numbers of files, so that a few files beside a great many can still be seen.
        let weights =
            Vec::from_iter(plots[plot.children.clone()].iter().map(|child| (child.files as f64).powf(0.85)));
        rects.splice(
            plot.children.clone(),
            squarify(inside, &weights).into_iter().map(|rect| rect.inset(0.75, 0.0)),
        );
    }
    rects
}

/// Each mark goes to the smallest plot that holds it.
fn gather<'a>(plots: &[Plot], marks: &'a [Mark]) -> BTreeMap<(MarkKind, usize), Vec<&'a Mark>> {
    let places: HashMap<_, _> = plots.iter().enumerate().map(|(at, plot)| (&plot.path, at)).collect();
    let mut gathered = BTreeMap::<_, Vec<_>>::new();
    for mark in marks {
        let mut around = std::iter::successors(Some(mark.path.clone()), |path: &RepoPath| {
            (!path.is_root()).then(|| path.parent())
        });
        around
            .find_map(|path| places.get(&path))
            .into_iter()
            .for_each(|at| gathered.entry((mark.kind, *at)).or_default().push(mark));
    }
    gathered
}

fn ground(desk: &Desk, plot: &Plot, rect: Rect) -> Html {
    let class = if !plot.is_folder {
        "file"
    } else if plot.children.is_empty() {
        "closed"
    } else {
        "folder"
    };
    html! {
        a class=(class) href=(desk.file_at(if plot.is_folder { "/map" } else { "/code" }, &plot.path)) {
            title { (line(&plot.path.to_string())) @if plot.is_folder { ": " (counted(plot.files as usize, "file")) } }
            (shape(rect))
        }
    }
}

fn strength(marks: &[&Mark]) -> f64 {
    marks.iter().map(|mark| mark.strength).sum()
}

/// A trail is as deep as it is near to the `strongest`.
fn mark(kind: MarkKind, at: usize, rect: Rect, marks: &[&Mark], strongest: f64) -> Html {
    let class = KINDS.iter().find(|(it, ..)| *it == kind).map(|(_, class, _)| *class).unwrap_or_default();
    let depth = (strength(marks) / if kind == MarkKind::Trail { strongest } else { 1.0 }).min(1.0);
    let agents = if let [one] = marks { one.label.clone() } else { counted(marks.len(), "claim") };
    html! {
        g id={ (class) (at) } class=(class) {
            @match kind {
                MarkKind::Need => {
                    @let radius = (3.0 + (marks.len() as f64).ln()).min(rect.width.min(rect.height) / 2.0);
                    circle cx=(round(rect.x + rect.width - radius - 2.0)) cy=(round(rect.y + radius + 3.0)) r=(round(radius)) { title { (colony::text::listed(marks.iter().map(|it| line(&it.label)))) } }
                }
                MarkKind::Claim => { (shape(rect)) @if has_label(rect) { (label(rect, rect.y + rect.height - 6.0, &agents)) } }
                _ => g opacity=(format!("{:.2}", 0.04 + 0.4 * depth)) { (shape(rect)) }
            }
        }
    }
}

fn shape(rect: Rect) -> Html {
    html! { rect x=(round(rect.x)) y=(round(rect.y)) width=(round(rect.width)) height=(round(rect.height)) {} }
}

fn label(rect: Rect, baseline: f64, words: &str) -> Html {
    let room = ((rect.width - 8.0) / LETTER) as usize;
    let words = if words.chars().count() > room {
        words.chars().take(room - 1).chain(['…']).collect()
    } else {
        words.to_owned()
    };
    html! { text x=(round(rect.x + 5.0)) y=(round(baseline)) { (words) } }
}

fn has_label(rect: Rect) -> bool {
    rect.width > 44.0 && rect.height > 2.0 * LABEL
}

fn round(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}
