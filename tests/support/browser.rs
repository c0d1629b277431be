//! As much of a browser as forms and cookies need.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::server::{Server, request};

pub struct Browser {
    address: String,
    pub cookies: RefCell<BTreeMap<String, String>>,
}

pub fn status_of(answer: &str) -> u16 {
    answer[9..12].parse().unwrap()
}

/// What stands between `before` and the next of `ends`.
pub fn after<'a>(text: &'a str, before: &str, ends: &[char]) -> &'a str {
    text.split_once(before).map_or("", |(_, rest)| rest.split(ends).next().unwrap())
}

impl Browser {
    pub fn new(server: &Server) -> Self {
        Self { address: server.http.clone(), cookies: RefCell::default() }
    }

    pub fn signed_in(server: &Server, token: &str) -> Self {
        let browser = Self::new(server);
        assert_eq!(status_of(&browser.post("/signin", &format!("back=&token={token}"))), 303);
        browser
    }

    pub fn get(&self, path: &str) -> String {
        self.send(&[&format!("GET {path}")], "")
    }

    pub fn post(&self, path: &str, fields: &str) -> String {
        self.send(&[&format!("POST {path}")], &format!("{fields}&form_key={}", self.form_key()))
    }

    pub fn form_key(&self) -> String {
        after(&self.get("/signin"), "name=\"form_key\" value=\"", &['"']).into()
    }

    pub fn send(&self, start: &[&str], body: &str) -> String {
        let cookies =
            String::from_iter(self.cookies.borrow().iter().map(|(name, value)| format!("{name}={value}; ")));
        let answer =
            request(&self.address, &[start, &[&format!("Cookie: {cookies}")]].concat(), body.as_bytes());
        for cookie in answer
            .lines()
            .filter_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next()?.split_once('='))
        {
            self.cookies.borrow_mut().insert(cookie.0.into(), cookie.1.into());
        }
        answer
    }
}
