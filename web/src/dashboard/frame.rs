//! What is around every page.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use colony::Right;
use maud::{DOCTYPE, Html, html};
use service::ops::Status;

use super::answer::Page;
use super::visit::{Desk, Visit};

pub const STYLE: &str = include_str!("../../assets/style.css");
pub const SCRIPT: &str = include_str!("../../assets/live.js");
/// In their addresses, so that browsers can keep them for good.
static ASSETS: LazyLock<u64> =
    LazyLock::new(|| BuildHasherDefault::<DefaultHasher>::default().hash_one((STYLE, SCRIPT)));

pub type Place<'a> = (&'a Desk, Tab, &'a Status);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Review,
    Map,
    Intents,
    Agents,
    Landings,
    Code,
    Tests,
    Rules,
    Lessons,
    Policy,
    Access,
    Connect,
}

impl Tab {
    const GROUPS: [&[Self]; 3] = [
        &[Self::Overview, Self::Review, Self::Map, Self::Intents, Self::Agents],
        &[Self::Landings, Self::Code, Self::Tests, Self::Rules, Self::Lessons],
        &[Self::Policy, Self::Access, Self::Connect],
    ];

    /// `None` if anyone may see it in a public colony.
    pub fn right(self) -> Option<Right> {
        match self {
            Self::Review => Some(Right::Decide),
            Self::Access => Some(Right::Manage),
            Self::Agents | Self::Tests | Self::Lessons | Self::Policy => Some(Right::Read),
            _ => None,
        }
    }

    fn path(self) -> String {
        if self == Self::Overview { String::new() } else { format!("/{self:?}").to_lowercase() }
    }
}

pub fn document(visit: &Visit, place: Option<Place<'_>>, page: &Page, notice: Option<String>) -> Html {
    let desk = place.map(|(desk, ..)| desk);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · " (desk.map_or("FireTrident", Desk::colony)) }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href={ "/assets/style.css?" (*ASSETS) };
                script type="module" src={ "/assets/live.js?" (*ASSETS) } {}
            }
            body.tabbed[place.is_some()] data-live=[desk.filter(|_| page.is_live).map(|desk| desk.at("/live"))] {
                (bar(visit, place))
                @if let Some(place) = place { (tabs(place)) }
                main { (page.body) }
                @if let Some(notice) = notice { output.notice { (notice) } }
            }
        }
    }
}

fn bar(visit: &Visit, place: Option<Place<'_>>) -> Html {
    html! {
        header.bar {
            a.brand href="/" { img src="/assets/icon.svg" alt="Colonies" width="24" height="24"; span.wide[place.is_some()] { "FireTrident" } }
            @if let Some((desk, _, status)) = place {
                a.colony href=(desk.at("")) { (desk.colony()) }
                @if status.paused { span.badge.warn { "paused" } }
            }
            span.gap {}
            @if let Some((_, _, status)) = place {
                span.quiet title="What the server's model calls have cost, and the cap" { (status.spent_usd) span.wide { " of " (models::Money::from(status.cap_usd)) } }
            }
            @if let Some(name) = visit.visitor.name() {
                @if visit.service.accounts().is_ok() { a.who href="/account" { (name) } } @else { span.who { (name) } }
                (visit.form("/signout", html! { button.plain { "Sign out" } }))
            } @else {
                a href="/signin" { "Sign in" }
            }
        }
    }
}

fn tabs((desk, current, status): Place<'_>) -> Html {
    html! {
        nav.tabs aria-label="Colony" {
            @for group in Tab::GROUPS {
                div {
                    @for tab in group.iter().filter(|tab| desk.sees(**tab)) {
                        a href=(desk.at(tab.path())) aria-current=[(*tab == current).then_some("page")] {
                            (format!("{tab:?}"))
                            @if *tab == Tab::Review && status.waiting > 0 { span.count { (status.waiting) } }
                        }
                    }
                }
            }
        }
    }
}
