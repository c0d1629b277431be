//! A tree-sitter parse, copied into one array of bounded depth, which is quick and safe to recurse over.

use std::ops::{ControlFlow, Range};

use config::limits;
use tree_sitter::{ParseOptions, ParseState, Parser};

use super::stack;
use crate::anatomy::{Role, Token};
use crate::outline::{Flaw, Outline};

pub struct Grammar {
    language: &'static tree_sitter::Language,
    /// Each kind of node, and whether it is named.
    kinds: Vec<(&'static str, bool)>,
    fields: Vec<&'static str>,
}

pub struct Syntax<'t> {
    grammar: &'static Grammar,
    text: &'t str,
    /// Each before its descendants. Comments are left out.
    slots: Vec<Slot>,
    pub comments: Vec<Range<usize>>,
    pub flaw: Option<Flaw>,
}

struct Slot {
    kind: u16,
    field: u16,
    start: u32,
    end: u32,
    /// The position after its last descendant.
    next: u32,
}

#[derive(Clone, Copy)]
pub struct Node<'s, 't> {
    syntax: &'s Syntax<'t>,
    at: usize,
}

impl Grammar {
    /// To be made once, and kept.
    pub fn new(language: impl Into<tree_sitter::Language>) -> Self {
        let language: &'static tree_sitter::Language = Box::leak(Box::new(language.into()));
        let kind = |id| (language.node_kind_for_id(id).unwrap_or_default(), language.node_kind_is_named(id));
        let field = |id| language.field_name_for_id(id).unwrap_or_default();
        Self {
            language,
            kinds: (0..language.node_kind_count() as u16).map(kind).collect(),
            fields: (0..=language.field_count() as u16).map(field).collect(),
        }
    }

    pub fn parse<'t>(&'static self, text: &'t str) -> Result<Syntax<'t>, Flaw> {
        let tree = self.tree_of(text).ok_or_else(|| Flaw::syntax(text, 0, "too many faults", None))?;
        let root = tree.root_node();
        let (mut slots, mut comments) = (Vec::<Slot>::with_capacity(root.descendant_count()), Vec::new());
        let (mut cursor, mut open, mut faults) = (root.walk(), Vec::new(), Vec::new());
        let has_faults = root.has_error();
        'walk: loop {
            let node = cursor.node();
            let (kind, range) = (node.kind_id(), node.byte_range());
            if has_faults && (node.is_error() || node.is_missing()) {
                faults.push(node);
            }
            if self.kind(kind).0.ends_with("comment") {
                comments.push(range);
            } else {
                let (field, next) = (cursor.field_id().map_or(0, u16::from), slots.len() as u32 + 1);
                slots.push(Slot { kind, field, start: range.start as u32, end: range.end as u32, next });
                if cursor.goto_first_child() {
                    open.push(slots.len() - 1);
                    if open.len() > limits::SYNTAX_DEPTH {
                        return Err(Flaw::TooDeep);
                    }
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = open.pop() else { break 'walk };
                slots[parent].next = slots.len() as u32;
                cursor.goto_parent();
            }
        }
        let flaw = has_faults.then(|| {
            let first = faults.first().unwrap_or(&root);
            let message = if first.is_missing() {
                format!("expected {}", first.kind())
            } else {
                "invalid syntax".into()
            };
            Flaw::syntax(text, first.start_byte(), message, Some(faults.len().max(1)))
        });
        Ok(Syntax { grammar: self, text, slots, comments, flaw })
    }

    pub fn parse_flawless<'t>(&'static self, text: &'t str) -> Option<Syntax<'t>> {
        self.parse(text).ok().filter(|syntax| syntax.flaw.is_none())
    }

    /// Gives up on text whose faults cost far more steps than any program of its length would.
    fn tree_of(&self, text: &str) -> Option<tree_sitter::Tree> {
        /// The parser reports once in a hundred steps.
        const BYTES_A_REPORT: usize = 20;
        let (mut parser, mut reports) = (Parser::new(), 100 + text.len() / BYTES_A_REPORT);
        parser.set_language(self.language).expect("the grammars are built for this tree-sitter");
        let mut report = |state: &ParseState| {
            reports = reports.saturating_sub(state.has_error().into());
            if reports == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut report)))
    }

    fn kind(&self, id: u16) -> (&'static str, bool) {
        self.kinds.get(usize::from(id)).copied().unwrap_or(("ERROR", true))
    }
}

/// The grammars stumble over some real files, so nobody is blamed on their word alone.
pub fn with_second_opinion(mut outline: Outline, text: &str, is_valid: impl FnOnce() -> bool) -> Outline {
    const FRAME_BYTES: usize = 4096;
    /// Beyond this, the stack that might be needed is too much to ask for.
    const MOST_BYTES: usize = 256 << 10;
    if matches!(outline.flaw, Some(Flaw::Syntax { .. }))
        && (text.len() > MOST_BYTES || stack::with_room(text, FRAME_BYTES, is_valid) == Ok(true))
    {
        outline.flaw = Some(Flaw::BeyondGrammar);
    }
    outline
}

impl<'t> Syntax<'t> {
    pub fn root(&self) -> Node<'_, 't> {
        Node { syntax: self, at: 0 }
    }

    /// The leaves and comments. `role` is asked about each node, given its parent, and a node that it
    /// answers for is one token.
    pub fn tokens(&self, role: impl Fn(Node<'_, 't>, Node<'_, 't>) -> Option<Role>) -> Vec<Token> {
        let comment = |range: &Range<usize>| Token { range: range.clone(), role: Role::Comment };
        let (mut tokens, mut parents) =
            (Vec::from_iter(self.comments.iter().map(comment)), vec![self.root()]);
        while let Some(parent) = parents.pop() {
            for node in parent.children() {
                match role(node, parent).or(node.children().next().is_none().then_some(Role::Other)) {
                    Some(role) => tokens.push(Token { range: node.range(), role }),
                    None => parents.push(node),
                }
            }
        }
        tokens.sort_unstable_by_key(|token| token.range.start);
        // Some text, such as that of a format specifier, lies between nodes.
        let gaps = tokens.windows(2).map(|pair| pair[0].range.end..pair[1].range.start);
        let gaps = gaps.filter(|gap| self.text.get(gap.clone()).is_some_and(|text| !text.trim().is_empty()));
        tokens.extend(gaps.map(|range| Token { range, role: Role::Other }).collect::<Vec<_>>());
        tokens.sort_by_key(|token| token.range.start);
        tokens
    }
}

impl<'s, 't> Node<'s, 't> {
    pub fn kind(self) -> &'static str {
        self.syntax.grammar.kind(self.slot().kind).0
    }

    /// The field of its parent that it fills, or nothing.
    pub fn place(self) -> &'static str {
        self.syntax.grammar.fields[usize::from(self.slot().field)]
    }

    pub fn start(self) -> usize {
        self.slot().start as usize
    }

    pub fn end(self) -> usize {
        self.slot().end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn text(self) -> &'t str {
        self.syntax.text.get(self.range()).unwrap_or_default()
    }

    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        let (syntax, end) = (self.syntax, self.slot().next as usize);
        let inside = move |at: usize| (at < end).then_some(Self { syntax, at });
        std::iter::successors(inside(self.at + 1), move |child| inside(child.slot().next as usize))
    }

    /// Its children other than keywords and punctuation.
    pub fn parts(self) -> impl Iterator<Item = Self> + Clone {
        self.children().filter(|child| child.syntax.grammar.kind(child.slot().kind).1)
    }

    /// Itself, and all that is in it.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.at..self.slot().next as usize).map(move |at| Self { at, ..self })
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.fields(name).next()
    }

    pub fn fields(self, name: &str) -> impl Iterator<Item = Self> {
        self.parts().filter(move |part| part.place() == name)
    }

    pub fn child(self, kind: &str) -> Option<Self> {
        self.children().find(|child| child.kind() == kind)
    }

    /// The text of its field `name`.
    pub fn name(self) -> &'t str {
        self.field("name").map_or("", Self::text)
    }

    /// From the end of its name to the start of its field `body`, or to its own end.
    pub fn head(self, body: &str) -> Range<usize> {
        self.field("name").map_or(self.start(), Self::end)..self.field(body).map_or(self.end(), Self::start)
    }

    fn slot(self) -> &'s Slot {
        &self.syntax.slots[self.at]
    }
}
