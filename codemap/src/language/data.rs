//! JSON, TOML and YAML: whether they parse, and which keys they have.

use std::ops::Range;

use jsonc_parser::ast::Value as JsonValue;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use saphyr_parser::Event;
use toml::de::{DeTable, DeValue};

use super::script::{Package, TsConfig};
use super::{Language, Manifest, rust};
use crate::anatomy::{Anatomy, List, ListKind};
use crate::outline::{Flaw, Outline};

/// With comments and trailing commas, which many tools allow.
pub struct Json {
    pub is_package: bool,
}

pub struct Toml {
    pub is_crate: bool,
}

pub struct Yaml;

impl Json {
    fn options() -> ParseOptions {
        ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        }
    }

    fn parse(text: &str) -> Result<Option<JsonValue<'_>>, Flaw> {
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &Self::options());
        parsed
            .map(|parsed| parsed.value)
            .map_err(|fault| Flaw::syntax(text, fault.range().start, fault.kind(), None))
    }

    fn walk(&self, anatomy: &mut Anatomy, place: &str, value: &JsonValue<'_>) {
        let span = |node: &dyn Ranged| node.range().start..node.range().end;
        match value {
            JsonValue::Object(object) => {
                let names = object.properties.iter().map(|property| property.name.as_str().to_owned());
                anatomy.siblings(names, |name| format!("the key {place}{name}"));
                table(anatomy, place, span(object), object.properties.iter().map(|it| span(it)).collect());
                for property in &object.properties {
                    self.walk(anatomy, &format!("{place}{}.", property.name.as_str()), &property.value);
                }
            }
            JsonValue::Array(array) => {
                let is_set = self.is_package && matches!(place, "files." | "keywords." | "workspaces.");
                if is_set && array.elements.iter().all(|item| matches!(item, JsonValue::StringLit(_))) {
                    table(anatomy, place, span(array), array.elements.iter().map(|it| span(it)).collect());
                }
                array.elements.iter().for_each(|item| self.walk(anatomy, place, item));
            }
            _ => {}
        }
    }
}

impl Language for Json {
    fn outline(&self, text: &str) -> Outline {
        let is_config = match Self::parse(text) {
            Ok(Some(JsonValue::Object(object))) => TsConfig::KEYS.iter().any(|key| object.get(key).is_some()),
            Ok(_) => false,
            Err(flaw) => return Outline::flawed(flaw),
        };
        let json = (self.is_package || is_config)
            .then(|| jsonc_parser::parse_to_serde_value(text, &Self::options()).ok());
        let manifest = json.flatten().map(|json| {
            if self.is_package {
                Manifest::Npm(Package::read(&json))
            } else {
                Manifest::TypeScript(TsConfig::read(&json))
            }
        });
        Outline { manifest: manifest.map(Box::new), ..Outline::default() }
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        let mut anatomy = Anatomy::default();
        Self::parse(text).ok()?.iter().for_each(|value| self.walk(&mut anatomy, "", value));
        Some(anatomy)
    }
}

/// A key that stands twice is a fault of syntax here.
impl Language for Toml {
    fn outline(&self, text: &str) -> Outline {
        match text.parse::<toml::Table>() {
            Ok(table) => Outline {
                manifest: self.is_crate.then(|| Box::new(Manifest::Cargo(rust::Crate::read(&table)))),
                ..Outline::default()
            },
            Err(fault) => Outline::flawed(Flaw::syntax(
                text,
                fault.span().map_or(0, |span| span.start),
                fault.message(),
                None,
            )),
        }
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        /// Arrays under these keys are sets, where others, such as a command's arguments, have an order.
        const SETS: [&str; 9] = [
            "members",
            "default-members",
            "exclude",
            "include",
            "features",
            "dependencies",
            "dev-dependencies",
            "optional-dependencies",
            "dependency-groups",
        ];
        let (mut anatomy, root) = (Anatomy::default(), DeTable::parse(text).ok()?);
        let mut tables = vec![(String::new(), root.get_ref())];
        while let Some((place, entries)) = tables.pop() {
            for (key, value) in entries {
                let place = format!("{place}{}.", key.get_ref());
                match value.get_ref() {
                    DeValue::Table(inner) => tables.push((place, inner)),
                    DeValue::Array(items) if place.split('.').any(|key| SETS.contains(&key)) => {
                        table(
                            &mut anatomy,
                            &place,
                            value.span(),
                            items.iter().map(|item| item.span()).collect(),
                        );
                    }
                    _ => {}
                }
            }
        }
        Some(anatomy)
    }
}

impl Language for Yaml {
    fn outline(&self, text: &str) -> Outline {
        let is_template = |line: &str| {
            line.contains("{%") || line.match_indices("{{").any(|(at, _)| !line[..at].ends_with('$'))
        };
        let flaw = Self::keys(text).err();
        Outline {
            flaw: flaw.map(|flaw| {
                if text.lines().any(is_template) { Flaw::Foreign("a template language") } else { flaw }
            }),
            ..Outline::default()
        }
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        Self::keys(text).ok()
    }
}

impl Yaml {
    fn keys(text: &str) -> Result<Anatomy, Flaw> {
        // For each open mapping, its keys and values so far. What is no scalar is empty, and a sequence has none.
        let (mut anatomy, mut open) = (Anatomy::default(), Vec::<Option<Vec<String>>>::new());
        for event in saphyr_parser::Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
            let (event, _) = event.map_err(|fault| match fault.info() {
                "recursion limit exceeded" => Flaw::TooDeep,
                message => Flaw::Syntax { line: fault.marker().line(), message: message.into(), count: None },
            })?;
            let node = match event {
                Event::MappingStart(..) | Event::SequenceStart(..)
                    if open.len() == config::limits::SYNTAX_DEPTH =>
                {
                    return Err(Flaw::TooDeep);
                }
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    open.push(matches!(event, Event::MappingStart(..)).then(Vec::new));
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    let keys = open
                        .pop()
                        .flatten()
                        .into_iter()
                        .flatten()
                        .step_by(2)
                        .filter(|key| !matches!(&**key, "" | "<<"));
                    anatomy.siblings(keys, |key| {
                        let place = open
                            .iter()
                            .filter_map(|nodes| nodes.as_ref()?.last())
                            .map(|key| format!("{key}."));
                        format!("the key {}{key}", place.collect::<String>())
                    });
                    String::new()
                }
                Event::Scalar(text, ..) => text.into_owned(),
                Event::Alias(_) => String::new(),
                _ => continue,
            };
            open.last_mut().into_iter().flatten().for_each(|nodes| nodes.push(node.clone()));
        }
        Ok(anatomy)
    }
}

fn table(anatomy: &mut Anatomy, place: &str, range: Range<usize>, items: Vec<Range<usize>>) {
    anatomy.lists.push(List {
        key: place.into(),
        kind: ListKind::Table,
        range,
        is_open: !items.is_empty(),
        items,
    });
}
