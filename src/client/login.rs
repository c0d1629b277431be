//! Which server to call, and with which token.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use colony::{Problem, ProblemKind};
use etcetera::BaseStrategy;
use githost::store::{Folder, LocalDisk};
use serde::{Deserialize, Serialize};

use crate::cannot;

/// Where a running server says, in its data folder, how to reach it.
pub const URL_FILE: &str = "server.url";
const LOGIN_FILE: &str = "login.toml";

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub url: String,
    pub token: String,
    /// Whether the token is the one that `ft login` saved.
    #[serde(skip)]
    pub is_saved: bool,
}

impl Login {
    pub fn new(url: &str, token: &str) -> Self {
        Self {
            url: url.trim().trim_end_matches('/').to_owned(),
            token: token.trim().to_owned(),
            is_saved: false,
        }
    }

    /// A stored token goes only to the server that it was stored for.
    pub fn find() -> Result<Self, Problem> {
        Self::of(variable("FT_URL").map(|url| Self::new(&url, "").url), variable("FT_TOKEN"))
    }

    /// For one server. `FT_TOKEN` counts unless `FT_URL` says that it is another's.
    pub fn at(url: &str) -> Result<Self, Problem> {
        let is_meant = variable("FT_URL").is_none_or(|other| Self::new(&other, "").url == url);
        Self::of(Some(url.into()), variable("FT_TOKEN").filter(|_| is_meant))
    }

    fn of(url: Option<String>, token: Option<String>) -> Result<Self, Problem> {
        if let (Some(url), Some(token)) = (&url, &token) {
            return Ok(Self::new(url, token));
        }
        for stored in [Self::saved, Self::of_local_server] {
            if let Some(stored) = stored()?.filter(|stored| url.as_ref().is_none_or(|url| *url == stored.url))
            {
                return Ok(token.map_or_else(|| stored.clone(), |token| Self::new(&stored.url, &token)));
            }
        }
        Err(match url {
            Some(url) => Problem::new(ProblemKind::Auth, format!("there is no token for {url}")).then("set FT_TOKEN, or run `ft login`"),
            None => Problem::not_found("no server is known")
                .then("start one with `ft serve`, set FT_DATA to its data folder, run `ft login`, or set FT_URL and FT_TOKEN"),
        })
    }

    pub fn of_admin(data: &Path, url: String) -> Result<Self, Problem> {
        let file = data.join(service::ADMIN_TOKEN_FILE);
        Ok(Self::new(
            &url,
            &std::fs::read_to_string(&file).map_err(cannot(format!("read {}", file.display())))?,
        ))
    }

    /// Returns the file, which only its user can read.
    pub fn save(&self) -> Result<PathBuf, Problem> {
        let text = toml::to_string(self).map_err(cannot("save the login"))?;
        let folder = Folder::create(Arc::new(LocalDisk), &config_folder()?);
        folder
            .and_then(|folder| folder.replace(LOGIN_FILE, text.as_bytes()))
            .map_err(cannot("save the login"))?;
        Ok(config_folder()?.join(LOGIN_FILE))
    }

    /// Says whether one was saved.
    pub fn forget() -> Result<bool, Problem> {
        let file = config_folder()?.join(LOGIN_FILE);
        file.exists()
            .then(|| std::fs::remove_file(&file).map_err(cannot("delete the saved login")))
            .transpose()
            .map(|gone| gone.is_some())
    }

    fn saved() -> Result<Option<Self>, Problem> {
        let file = config_folder()?.join(LOGIN_FILE);
        // The parser's own message would quote the line, and with it the token.
        let unreadable = |_| {
            Problem::validation(format!("{} is not a saved login", file.display()))
                .then("run `ft login` again")
        };
        let saved = read_if_present(&file)?
            .map(|text| toml::from_str::<Self>(&text).map_err(unreadable))
            .transpose()?;
        Ok(saved.map(|saved| Self { is_saved: true, ..Self::new(&saved.url, &saved.token) }))
    }

    fn of_local_server() -> Result<Option<Self>, Problem> {
        let data = default_data_folder()?;
        read_if_present(&data.join(URL_FILE))?.map(|url| Self::of_admin(&data, url)).transpose()
    }
}

pub fn default_data_folder() -> Result<PathBuf, Problem> {
    match std::env::var_os("FT_DATA").filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(folder.into()),
        None => Ok(home()?.data_dir().join("firetrident")),
    }
}

pub fn cache_folder() -> Result<PathBuf, Problem> {
    Ok(home()?.cache_dir().join("firetrident"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn config_folder() -> Result<PathBuf, Problem> {
    Ok(home()?.config_dir().join("firetrident"))
}

fn home() -> Result<impl BaseStrategy, Problem> {
    etcetera::choose_base_strategy().map_err(cannot("find the home folder"))
}

fn read_if_present(file: &Path) -> Result<Option<String>, Problem> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(cannot(format!("read {}", file.display()))),
    }
}
