//! TypeScript and JavaScript, read by oxc.

mod anatomy;
mod declarations;
mod package;
mod resolve;
mod tsconfig;
mod uses;

use std::ops::Range;

use config::limits;
use githost::RepoPath;
use oxc_allocator::Allocator;
use oxc_parser::config::{NoTokensParserConfig, ParserConfig, TokensParserConfig};
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::{GetSpan, SourceType};
pub(crate) use package::Package;
pub(crate) use tsconfig::TsConfig;

use super::{Dialect, Language, Target};
use crate::anatomy::Anatomy;
use crate::outline::{Flaw, Outline};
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
                Flaw::syntax(text, at, &fault.message, (!parsed.panicked).then_some(parsed.diagnostics.len()))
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
}

impl Script {
    fn parse<T>(
        &self,
        text: &str,
        config: impl ParserConfig,
        read: impl FnOnce(&ParserReturn<'_>) -> T,
    ) -> Result<T, Flaw> {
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
        let stack = stack_needed(text.as_bytes())?;
        Ok(stacker::maybe_grow(stack, stack, || {
            let allocator = Allocator::with_capacity(16 * text.len());
            read(
                &Parser::new(&allocator, text, source_type).with_options(options).with_config(config).parse(),
            )
        }))
    }
}

/// The parser recurses without a limit. This is the stack that it would need if everything in `text`
/// nested, since brackets in strings can make any count of the real depth come out too low.
fn stack_needed(text: &[u8]) -> Result<usize, Flaw> {
    const FRAME_BYTES: usize = if cfg!(debug_assertions) { 4096 } else { 512 };
    const FRAMES_A_BRACKET: usize = 6;
    let count = |is_counted: fn(u8) -> bool| text.iter().filter(|byte| is_counted(**byte)).count();
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let starts = text
        .iter()
        .zip(text.iter().skip(1))
        .filter(|(last, next)| **next > b' ' && !(is_letter(**last) && is_letter(**next)));
    let (brackets, lines) =
        (count(|byte| matches!(byte, b'(' | b'[' | b'{' | b'<')), 1 + count(|byte| byte == b'\n'));
    let frames = 64 + starts.count() + FRAMES_A_BRACKET * brackets;
    let mut depths = text.iter().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(byte))).saturating_sub(b")]}".contains(byte).into());
        Some(*depth)
    });
    if brackets > limits::SYNTAX_DEPTH && depths.any(|depth| depth > limits::SYNTAX_DEPTH) {
        Err(Flaw::TooDeep)
    } else if text.len() / lines > limits::MINIFIED_LINE_BYTES {
        Err(Flaw::Minified)
    } else {
        Ok(frames * FRAME_BYTES)
    }
}

fn range(node: &impl GetSpan) -> Range<usize> {
    node.span().start as usize..node.span().end as usize
}
