//! How an agent program is connected to a colony. `ft connect` and every page on it say the same, and none holds a token.

use std::str::FromStr;

use colony::{ColonyName, Problem};
use serde_json::{Value, json};

/// The command that every program's hook runs.
pub const HOOK: &str = "ft hook";

const WORKING: &str = include_str!("../../AGENTS.template.md");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Program {
    Claude,
    ClaudeConnector,
    Codex,
    Gemini,
    Cursor,
    VsCode,
}

pub struct Setup {
    url: String,
    colony: String,
}

impl Program {
    pub const ALL: [Self; 6] =
        [Self::Claude, Self::ClaudeConnector, Self::Codex, Self::Gemini, Self::Cursor, Self::VsCode];

    /// What `--client` calls it, and what its makers do.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("claude", "Claude Code"),
            Self::ClaudeConnector => ("claude-connector", "Claude's connectors"),
            Self::Codex => ("codex", "Codex"),
            Self::Gemini => ("gemini", "Gemini CLI"),
            Self::Cursor => ("cursor", "Cursor"),
            Self::VsCode => ("vscode", "VS Code"),
        }
    }
}

impl FromStr for Program {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        let unknown =
            || Problem::validation(format!("choose from {}", Self::ALL.map(|it| it.names().0).join(", ")));
        Self::ALL.into_iter().find(|program| program.names().0 == name).ok_or_else(unknown)
    }
}

impl Setup {
    pub fn new(url: &str, colony: Option<&ColonyName>) -> Self {
        Self { url: url.into(), colony: colony.map_or("COLONY".into(), ToString::to_string) }
    }

    /// Each file of a clone that `program` reads, and what is to be in it.
    pub fn files(&self, program: Program) -> Vec<(&'static str, Value)> {
        let url = format!("{}/mcp", self.url);
        let headers = |variable: &str| json!({ "Authorization": format!("Bearer ${{{variable}}}") });
        let hook = json!({ "type": "command", "command": HOOK });
        let every_tool = json!([{ "matcher": "*", "hooks": [hook] }]);
        match program {
            Program::Claude => vec![
                (
                    ".mcp.json",
                    json!({ "mcpServers": { "firetrident": { "type": "http", "url": url, "headers": headers("FT_TOKEN") } } }),
                ),
                (
                    ".claude/settings.local.json",
                    json!({ "hooks": { "PostToolUse": every_tool, "PostToolUseFailure": every_tool } }),
                ),
            ],
            Program::Codex => vec![
                (
                    ".codex/config.toml",
                    json!({ "mcp_servers": { "firetrident": { "url": url, "bearer_token_env_var": "FT_TOKEN" } } }),
                ),
                (".codex/hooks.json", json!({ "hooks": { "PostToolUse": every_tool } })),
            ],
            Program::Gemini => vec![(
                ".gemini/settings.json",
                json!({ "mcpServers": { "firetrident": { "httpUrl": url, "headers": headers("FT_TOKEN") } }, "hooks": { "AfterTool": every_tool } }),
            )],
            Program::Cursor => vec![
                (
                    ".cursor/mcp.json",
                    json!({ "mcpServers": { "firetrident": { "url": url, "headers": headers("env:FT_TOKEN") } } }),
                ),
                (
                    ".cursor/hooks.json",
                    json!({ "version": 1, "hooks": { "postToolUse": [{ "command": HOOK }] } }),
                ),
            ],
            Program::VsCode => vec![
                (
                    ".vscode/mcp.json",
                    json!({ "servers": { "firetrident": { "type": "http", "url": url, "headers": headers("env:FT_TOKEN") } } }),
                ),
                (".github/hooks/firetrident.json", json!({ "hooks": { "PostToolUse": [hook] } })),
            ],
            Program::ClaudeConnector => Vec::new(),
        }
    }

    /// What only the user can do.
    pub fn next_step(&self, program: Program) -> String {
        let Self { url, colony } = self;
        match program {
            Program::Claude => "Claude Code asks once whether to trust the server in .mcp.json.".into(),
            Program::Codex => "Codex reads these only in a trusted project, and runs the hook once you have trusted it in /hooks.".into(),
            Program::Gemini => "Gemini CLI reads these only in a trusted folder.".into(),
            Program::Cursor => "Start Cursor from a shell that has FT_TOKEN.".into(),
            Program::VsCode => "Start VS Code from a shell that has FT_TOKEN.".into(),
            Program::ClaudeConnector => format!(
                "A custom connector cannot send a token. For reading a public colony, add {url}/public/mcp as one. For work, run \
                 `ft login {url}`, and give Claude Desktop a local server whose command is `ft mcp {colony}`."
            ),
        }
    }

    pub fn token_command(&self) -> String {
        format!(
            "export FT_URL={} FT_TOKEN=$(ft token create {} --name \"$USER\" --role agent)",
            self.url, self.colony
        )
    }

    pub fn run_command(&self) -> String {
        format!("ft run {} --agent claude -n 20 --budget 50", self.colony)
    }

    pub fn clone_commands(&self) -> String {
        let Self { url, colony } = self;
        format!(
            "{}\ngit -c credential.helper='!ft credential {url}' clone {url}/git/{colony}.git\ncd {colony}",
            self.token_command()
        )
    }

    pub fn connect_command(&self, program: Program) -> String {
        format!("ft connect {} --client {} --write", self.colony, program.names().0)
    }

    /// In Markdown.
    pub fn guide(&self, programs: &[Program]) -> String {
        let Self { url, colony } = self;
        let mut text = format!(
            "# Connect an agent to {colony}\n\n\
             A public colony can be read with no token, through the MCP server at {url}/public/mcp.\n\n\
             To have agents work through the open intents unattended:\n\n```sh\n{}\n```\n\n\
             To work beside one, have an owner make a token for it. Keep that in the environment, and out of every file:\n\n```sh\n{}\n```\n",
            self.run_command(),
            self.clone_commands()
        );
        for program in programs {
            let files = self.files(*program);
            text += &format!("\n## {}\n\n", program.names().1);
            if !files.is_empty() {
                text += &format!(
                    "`{}` merges these into the clone, and sets up its git.\n\n",
                    self.connect_command(*program)
                );
            }
            for (path, settings) in files {
                let (language, settings) = file_text(path, &settings);
                text += &format!("`{path}`:\n\n```{language}\n{settings}\n```\n\n");
            }
            text += &format!("{}\n", self.next_step(*program));
        }
        format!("{text}\n{}", WORKING.replace("\n#", "\n##").replacen('#', "##", 1))
    }

    pub fn skill(&self) -> String {
        let description =
            format!("Take work from the FireTrident colony {}, and land changes on its trunk.", self.colony);
        format!(
            "---\nname: firetrident-{}\ndescription: {description}\n---\n\n{}",
            self.colony.replace('_', "-"),
            self.guide(&Program::ALL)
        )
    }
}

/// A settings file's language, and its text.
pub fn file_text(path: &str, settings: &Value) -> (&'static str, String) {
    let toml = path.ends_with(".toml").then(|| toml::to_string(settings).ok()).flatten();
    toml.map_or_else(|| ("json", format!("{settings:#}")), |text| ("toml", text.trim_end().into()))
}
