//! The demo's colony and clones, and the showing of what runs in them.

use std::path::{Path, PathBuf};

use colony::{Problem, Role};
use config::Preset;
use service::ops::{Credentials, NewColony, NewToken, Status};

use crate::cannot;
use crate::client::Client;
use crate::output::Output;
use agents::git::Git;

pub const COLONY: &str = "shortlinks";

pub struct Stage {
    pub client: Client,
    folder: PathBuf,
    output: Output,
}

pub struct Agent<'a> {
    stage: &'a Stage,
    name: &'a str,
    folder: PathBuf,
    git: Git,
}

impl Stage {
    /// Creates the colony, and seeds it with `files`.
    pub async fn new(
        client: Client,
        folder: &Path,
        output: Output,
        files: &[(&str, &str)],
    ) -> Result<Self, Problem> {
        let new =
            NewColony { name: COLONY.parse()?, trunk: None, preset: Some(Preset::Local), reuse_empty: false };
        client.post::<Status>("colonies", &new).await?;
        let stage = Self { client, folder: folder.to_owned(), output };
        let owner = stage.clone_as("owner", Role::Owner, folder.join("owner")).await?;
        files.iter().try_for_each(|(path, content)| owner.write(path, content))?;
        owner.commit("Start")?;
        owner.git.text(&["push", "--quiet", "origin", "HEAD:refs/heads/main"])?;
        Ok(stage)
    }

    pub fn path(&self, rest: &str) -> String {
        format!("colonies/{COLONY}{rest}")
    }

    /// The story is the demo's result, unless JSON is.
    pub fn tell(&self, text: &str) -> Result<(), Problem> {
        if self.output.is_json {
            self.output.say(text);
            return Ok(());
        }
        self.output.show(&text, ToString::to_string)
    }

    pub async fn agent<'a>(&'a self, name: &'a str) -> Result<Agent<'a>, Problem> {
        self.clone_as(name, Role::Agent, self.folder.join(name)).await
    }

    /// Checks the last landing in a clone that outlives the demo, and says how to do so again.
    pub async fn verify_last_landing(&self) -> Result<(), Problem> {
        let kept = tempfile::Builder::new()
            .prefix("firetrident-demo-")
            .tempdir()
            .map_err(cannot("make a temporary folder"))?;
        let reader = self.clone_as("you", Role::Reader, kept.keep()).await?;
        let signers = self.client.stream("/.well-known/firetrident-allowed-signers").await?.text().await;
        reader.write("signers", &signers.map_err(|error| self.client.unreachable(&error))?)?;

        reader.git(&["fetch", "--quiet", "origin", &format!("{0}:{0}", notes::NOTES_REF)])?;
        reader.git(&["log", "-1", "--format=%B"])?;
        reader.git(&["notes", "--ref=firetrident", "show", "HEAD"])?;
        reader.git(&["-c", "gpg.ssh.allowedSignersFile=signers", "verify-commit", "HEAD"])?;
        self.tell(&format!(
            "\nThat clone outlasts the server. To check it yourself:\n\n  cd {}\n  \
             git notes --ref=firetrident show HEAD | sha256sum    # equals the FT-Note trailer\n  \
             git -c gpg.ssh.allowedSignersFile=signers verify-commit HEAD",
            reader.folder.display()
        ))
    }

    async fn clone_as<'a>(
        &'a self,
        name: &'a str,
        role: Role,
        folder: PathBuf,
    ) -> Result<Agent<'a>, Problem> {
        let created: Credentials = self
            .client
            .post(&self.path("/tokens"), &NewToken { name: name.parse()?, role, days: None })
            .await?;
        let url = self.client.git_url(&COLONY.parse()?);
        std::fs::create_dir_all(&folder).map_err(cannot("make a clone's folder"))?;
        let git = Git::isolated(&folder)
            .with_token(&url, &created.token.unwrap_or_default())
            .with_setting("user.name", name)
            .with_setting("user.email", format!("{name}@example.invalid"));
        git.text(&["clone", "--quiet", &url, "."])?;
        Ok(Agent { stage: self, name, folder, git })
    }
}

impl Agent<'_> {
    pub fn edit(&self, path: &str, from: &str, to: &str, message: &str) -> Result<(), Problem> {
        let content =
            std::fs::read_to_string(self.folder.join(path)).map_err(cannot(format!("read {path}")))?;
        self.write(path, &content.replace(from, to))?;
        self.commit(message)?;
        self.stage.tell(&format!("  {} commits \"{message}\" ({path})", self.name))
    }

    /// Pushes, and shows the verdict, which the story needs to be `expected`.
    pub fn push(&self, options: &[&str], expected: &str) -> Result<(), Problem> {
        let arguments = [&["push"], options].concat();
        let said = String::from_utf8_lossy(&self.git.output(&arguments)?.stderr).into_owned();
        self.show(&arguments, said.lines().filter(|line| line.starts_with("remote: ft: ")))?;
        if said.contains(&format!("ft: {expected} ")) {
            return Ok(());
        }
        Err(Problem::server(format!("that push should have been {expected}, and git said: {said}")))
    }

    /// Runs git, and shows what it says.
    pub fn git(&self, arguments: &[&str]) -> Result<(), Problem> {
        let done = self.git.output(arguments)?;
        self.show(
            arguments,
            String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).trim_end().lines(),
        )?;
        if done.status.success() { Ok(()) } else { Err(Problem::server("git failed, as shown above")) }
    }

    fn show<'l>(&self, arguments: &[&str], lines: impl Iterator<Item = &'l str>) -> Result<(), Problem> {
        let quoted = arguments
            .iter()
            .map(|word| if word.contains(' ') { format!("'{word}'") } else { word.to_string() });
        let lines: String =
            lines.map(|line| format!("\n    {line}").trim_end_matches(' ').to_owned()).collect();
        self.stage.tell(&format!("  {}$ git {}{lines}", self.name, quoted.collect::<Vec<_>>().join(" ")))
    }

    fn write(&self, path: &str, content: &str) -> Result<(), Problem> {
        let file = self.folder.join(path);
        let folder = file.parent().unwrap_or(&self.folder);
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&file, content))
            .map_err(cannot(format!("write {path}")))
    }

    fn commit(&self, message: &str) -> Result<(), Problem> {
        self.git.text(&["add", "--all"])?;
        self.git.text(&["commit", "--quiet", "--message", message]).map(drop)
    }
}
