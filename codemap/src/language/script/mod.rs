//! TypeScript and JavaScript, read by oxc.

mod anatomy;
mod angles;
mod declarations;
mod package;
mod resolve;
mod tsconfig;
mod uses;

use std::borrow::Cow;
use std::ops::Range;

use config::limits;
use githost::RepoPath;
use oxc_allocator::Allocator;
use oxc_ast::ast::{PropertyKey, StringLiteral};
use oxc_parser::config::{NoTokensParserConfig, ParserConfig, TokensParserConfig};
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::{GetSpan, SourceType};
pub(crate) use package::Package;
pub(crate) use tsconfig::TsConfig;

use super::{Dialect, Language, Target, stack};
use crate::anatomy::Anatomy;
use crate::outline::{Flaw, Name, Outline};
use crate::view::View;

pub struct Script(pub Dialect);

impl Language for Script {
    fn outline(&self, text: &str) -> Outline {
        let outline = self.parse(text, NoTokensParserConfig, |parsed| {
            if parsed.is_flow_language && !parsed.diagnostics.is_empty() {
                return Outline::flawed(Flaw::Foreign("Flow"));
            }
            let flaw = parsed.diagnostics.first().map(|fault| {
                let at = fault.labels.first().map_or(0, |label| label.offset() as usize);
                Flaw::syntax(
                    text,
                    at,
                    &fault.message,
                    (!parsed.fatal_error).then_some(parsed.diagnostics.len()),
                )
            });
            Outline { flaw, ..declarations::outline(&parsed.program, self.0) }
        });
        outline.unwrap_or_else(Outline::flawed)
    }

    fn anatomy(&self, text: &str) -> Option<Anatomy> {
        self.parse(text, TokensParserConfig, |parsed| {
            parsed.diagnostics.is_empty().then(|| anatomy::of(parsed))
        })
        .ok()?
    }

    fn resolve(&self, view: &mut View<'_>, from: &RepoPath, source: &str) -> Target {
        resolve::resolve(view, from, source)
    }

    fn may_be_global(&self, path: &[Name]) -> bool {
        path.first().is_some_and(|name| {
            javascript_globals::GLOBALS.entries().any(|(_, globals)| globals.contains_key(name))
        })
    }
}

impl Script {
    fn parse<T>(
        &self,
        text: &str,
        config: impl ParserConfig,
        read: impl FnOnce(&ParserReturn<'_>) -> T,
    ) -> Result<T, Flaw> {
        const FRAME_BYTES: usize = 512;
        if text.len() / text.lines().count().max(1) > limits::MINIFIED_LINE_BYTES {
            return Err(Flaw::Minified);
        }
        if self.0 != Dialect::JavaScript && angles::are_too_tangled(text.as_bytes()) {
            return Err(Flaw::TooDeep);
        }
        let source_type = match self.0 {
            Dialect::Tsx => SourceType::tsx(),
            Dialect::Declarations => SourceType::d_ts(),
            Dialect::JavaScript => SourceType::unambiguous().with_jsx(true),
            _ => SourceType::ts(),
        };
        let options = ParseOptions {
            allow_return_outside_function: true,
            preserve_parens: false,
            ..Default::default()
        };
        stack::with_room(text, FRAME_BYTES, || {
            let allocator = Allocator::with_capacity(16 * text.len());
            read(
                &Parser::new(&allocator, text, source_type).with_options(options).with_config(config).parse(),
            )
        })
    }
}

/// The module that a string names. One with half a surrogate pair names no file.
fn source_of<'a>(literal: &StringLiteral<'a>) -> &'a str {
    literal.value.as_str().unwrap_or("\u{fffd}")
}

/// `None` if it is computed.
fn name_of<'a>(key: &PropertyKey<'a>) -> Option<Cow<'a, str>> {
    key.static_name()?.into_cow_str()
}

fn range(node: &impl GetSpan) -> Range<usize> {
    node.span().start as usize..node.span().end as usize
}
