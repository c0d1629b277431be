//! Collects an outline while a language walks its syntax tree.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{Binding, Call, Meaning, Name, Outline, Reach, Route, Scope, Signature, Start, Use, UseKind};

pub(crate) struct Builder<'t> {
    text: &'t str,
    /// In order.
    comments: Vec<Range<usize>>,
    outline: Outline,
    /// The position of the scope that is being walked.
    scope: usize,
    mentions: Vec<Mention<'t>>,
    /// What the open frames declare.
    locals: Vec<Local<'t>>,
    /// Members that stand apart from their type: its scope and name, and the member.
    members: Vec<(usize, &'t str, (Name, u64))>,
    scratch: Vec<u8>,
    /// Whether the code being walked is expected to fail at times.
    pub is_attempt: bool,
    /// Whether `let a` leaves the path `a::b` alone.
    pub keeps_modules_apart: bool,
}

struct Mention<'t> {
    scope: usize,
    root: &'t str,
    rest: Vec<&'t str>,
    kind: UseKind,
    at: usize,
    call: Option<Call>,
}

struct Local<'t> {
    name: &'t str,
    /// The offset before which the name still means something else.
    from: usize,
    /// If it is an import.
    route: Option<Box<Route>>,
}

/// A stretch of code with names of its own. Blocks inside it are not told apart.
pub(crate) struct Frame {
    mentions: usize,
    locals: usize,
}

impl<'t> Builder<'t> {
    pub fn new(text: &'t str, comments: Vec<Range<usize>>) -> Self {
        Self {
            text,
            comments,
            outline: Outline { scopes: vec![Scope::default()], ..Outline::default() },
            scope: 0,
            mentions: Vec::new(),
            locals: Vec::new(),
            members: Vec::new(),
            scratch: Vec::new(),
            is_attempt: false,
            keeps_modules_apart: false,
        }
    }

    /// A digest of some code that comments and reformatting leave the same.
    pub fn digest(&mut self, Range { mut start, end }: Range<usize>) -> u64 {
        self.scratch.clear();
        let first = self.comments.partition_point(|comment| comment.start < start);
        let comments = self.comments[first..].iter().take_while(|comment| comment.end <= end).cloned();
        for skipped in comments.chain(std::iter::once(end..end)) {
            let code = self.text.as_bytes().get(start..skipped.start).unwrap_or_default();
            let is_layout = |byte: u8| matches!(byte, 0..=b' ' | b',' | b';' | b'\'' | b'"');
            self.scratch.extend(code.iter().filter(|byte| !is_layout(**byte)));
            start = skipped.end;
        }
        FixedState::default().hash_one(&self.scratch)
    }

    pub fn declare(&mut self, name: &str, reach: Reach, signature: Signature) {
        self.bind(name, reach, Meaning::Declared(signature));
    }

    pub fn alias(&mut self, name: &str, reach: Reach, route: Route) {
        self.bind(name, reach, Meaning::Alias(route));
    }

    pub fn glob(&mut self, route: Route, reach: Reach) {
        self.outline.scopes[self.scope].globs.push((route, reach));
    }

    pub fn member(&mut self, owner: &'t str, name: &str, digest: u64) {
        self.members.push((self.scope, owner, (name.into(), digest)));
    }

    /// Says that the code in `range` may declare names that cannot be listed.
    pub fn doubt(&mut self, range: Range<usize>) {
        let digest = self.digest(range) | 1;
        let doubt = &mut self.outline.scopes[self.scope].doubt;
        *doubt = doubt.wrapping_add(digest);
    }

    /// Like [`Self::doubt`], for a cause that is the same wherever and however often it stands.
    pub fn doubt_always(&mut self) {
        self.outline.scopes[self.scope].doubt |= 1 << 32;
    }

    pub fn import(&mut self, route: Route, at: usize) {
        self.reach(route, UseKind::Import, at, None);
    }

    /// Records a use whose start is known.
    pub fn reach(&mut self, route: Route, kind: UseKind, at: usize, call: Option<Call>) {
        let (kind, call) = if self.is_attempt { (UseKind::Attempt, None) } else { (kind, call) };
        self.outline.uses.push(Use { route, kind, at: at as u32, count: 1, calls: Vec::from_iter(call) });
    }

    /// Records a use of a name and what follows it, unless that name turns out to be local.
    pub fn mention(
        &mut self,
        root: &'t str,
        rest: Vec<&'t str>,
        kind: UseKind,
        at: usize,
        call: Option<Call>,
    ) {
        let (kind, call) = if self.is_attempt { (UseKind::Attempt, None) } else { (kind, call) };
        self.mentions.push(Mention { scope: self.scope, root, rest, kind, at, call });
    }

    pub fn local(&mut self, name: &'t str) {
        self.local_from(name, 0);
    }

    pub fn local_from(&mut self, name: &'t str, from: usize) {
        self.locals.push(Local { name, from, route: None });
    }

    pub fn local_alias(&mut self, name: &'t str, route: Route) {
        self.locals.push(Local { name, from: 0, route: Some(route.into()) });
    }

    pub fn enter(&self) -> Frame {
        Frame { mentions: self.mentions.len(), locals: self.locals.len() }
    }

    pub fn leave(&mut self, frame: Frame) {
        let locals = &mut self.locals[frame.locals..];
        locals.sort_unstable_by_key(|local| (local.name, local.route.is_some(), local.from));
        let mut kept = frame.mentions;
        for position in frame.mentions..self.mentions.len() {
            let Mention { root, rest, kind, at, call, .. } = &mut self.mentions[position];
            let is_module =
                self.keeps_modules_apart && !rest.is_empty() && !root.starts_with(char::is_uppercase);
            let first = locals.partition_point(|local| local.name < *root);
            let mut named = locals[first..].iter().take_while(|local| local.name == *root);
            match named.find(|local| local.route.is_some() || (!is_module && local.from <= *at)) {
                Some(Local { route: Some(route), .. }) => self.outline.uses.push(Use {
                    route: rest.iter().fold(Route::clone(route), |route, name| route.then(name)),
                    kind: *kind,
                    at: *at as u32,
                    count: 1,
                    calls: Vec::from_iter(call.take()),
                }),
                Some(_) => self.outline.locals.push(crate::name_hash(root)),
                None => {
                    self.mentions.swap(kept, position);
                    kept += 1;
                }
            }
        }
        self.mentions.truncate(kept);
        self.locals.truncate(frame.locals);
    }

    /// The path of the scope that is being walked.
    pub fn scope(&self) -> &str {
        &self.outline.scopes[self.scope].path
    }

    /// Goes on in the scope at `path`, which is made if it is new.
    pub fn switch_to(&mut self, path: &str) {
        let scopes = &mut self.outline.scopes;
        self.scope = scopes.iter().position(|scope| scope.path == path).unwrap_or_else(|| {
            scopes.push(Scope { path: path.into(), ..Scope::default() });
            scopes.len() - 1
        });
    }

    /// Drops mentions of what the language itself provides, unless the file has its own of that name.
    pub fn finish(mut self, is_built_in: impl Fn(&str) -> bool) -> Outline {
        let Outline { scopes, uses, locals, strays, .. } = &mut self.outline;
        locals.sort_unstable();
        locals.dedup();
        locals.shrink_to_fit();
        scopes.iter_mut().for_each(settle);
        for (scope, owner, member) in self.members {
            let (named, scope) = (scopes[scope].named(owner), &mut scopes[scope]);
            if let Some(Meaning::Declared(signature)) =
                scope.bindings[named].first_mut().map(|it| &mut it.meaning)
            {
                signature.members.push(member);
            } else {
                strays.push((owner.into(), member));
            }
        }
        for binding in scopes.iter_mut().flat_map(|scope| &mut scope.bindings) {
            if let Meaning::Declared(signature) = &mut binding.meaning {
                signature.members.sort_unstable();
            }
        }

        let mut gathered = HashMap::default();
        for Mention { scope: position, root, rest, kind, at, call } in self.mentions {
            let slot = *gathered.entry((position, root, rest)).or_insert_with_key(|(_, _, rest)| {
                let scope = &scopes[position];
                (!scope.named(root).is_empty() || !is_built_in(root)).then(|| {
                    let names = std::iter::once(&root).chain(rest).map(Name::new).collect();
                    let route = Route { start: Start::Scope(scope.path.clone()), names };
                    uses.push(Use { route, kind, at: at as u32, count: 0, calls: Vec::new() });
                    uses.len() - 1
                })
            });
            if let Some(known) = slot.map(|slot| &mut uses[slot]) {
                (known.count, known.kind) = (known.count + 1, known.kind.min(kind));
                known.calls.extend(call);
            }
        }
        uses.sort_unstable_by(|left, right| (&left.route, left.at).cmp(&(&right.route, right.at)));
        uses.dedup_by(|later, first| {
            let is_same = later.route == first.route;
            if is_same {
                (first.count, first.kind) = (first.count + later.count, first.kind.min(later.kind));
                first.calls.append(&mut later.calls);
            }
            is_same
        });
        for Use { calls, .. } in uses.iter_mut() {
            calls.sort_unstable();
            calls.dedup();
            calls.shrink_to_fit();
        }
        uses.shrink_to_fit();
        self.outline
    }

    fn bind(&mut self, name: &str, reach: Reach, meaning: Meaning) {
        self.outline.scopes[self.scope].bindings.push(Binding { name: name.into(), reach, meaning });
    }
}

/// Sorts the bindings, and makes one of all the declarations of a name.
fn settle(scope: &mut Scope) {
    fn rank(binding: &Binding) -> (&str, bool, bool) {
        (&binding.name, binding.signature().is_none(), binding.reach == Reach::Export)
    }
    scope.bindings.sort_by(|left, right| rank(left).cmp(&rank(right)));
    scope.bindings.dedup_by(|later, first| {
        let is_alike = rank(later) == rank(first);
        match (&mut first.meaning, &mut later.meaning) {
            (Meaning::Declared(known), Meaning::Declared(other)) if is_alike => {
                known.join(std::mem::take(other));
                first.reach = first.reach.max(later.reach);
                true
            }
            _ => later == first,
        }
    });
    scope.bindings.shrink_to_fit();
}
