//! Carries `gix-transport`'s requests on the server's own HTTP client.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, Write};
use std::rc::Rc;

use bytes::{Buf, Bytes};
use gix_error::ErrorExt;
use gix_transport::Protocol;
use gix_transport::client::blocking_io::Transport;
use gix_transport::client::blocking_io::http::{
    GetResponse, Http, PostBodyDataKind, PostResponse, connect_http,
};
use reqwest::{Method, RequestBuilder, Response};
use tempfile::{SpooledData, SpooledTempFile};
use tokio::runtime::Handle;

use super::{Remote, failed};

pub fn connect(remote: &Remote, protocol: Protocol) -> crate::Result<Box<dyn Transport>> {
    let url = remote.url.as_str().try_into().map_err(failed)?;
    Ok(Box::new(connect_http(Carrier(remote.clone()), url, protocol, false)))
}

struct Carrier(Remote);

#[derive(Clone)]
struct Upload(Rc<RefCell<SpooledTempFile>>);

/// The request is sent when this is first read, by when all of its body has been written.
struct Reply {
    runtime: Handle,
    unsent: Option<(RequestBuilder, Upload)>,
    response: Option<Response>,
    chunk: Bytes,
}

impl Carrier {
    fn reply(
        &self,
        method: Method,
        url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> (Reply, Upload) {
        let mut request = self.0.http.request(method, url);
        for header in headers {
            if let Some((name, value)) =
                header.as_ref().split_once(": ").filter(|(name, _)| *name != "User-Agent")
            {
                request = request.header(name, value);
            }
        }
        let request = self
            .0
            .login
            .iter()
            .fold(request, |request, (user, password)| request.basic_auth(user, Some(password)));
        let upload = Upload(Rc::new(SpooledTempFile::new(config::limits::PACK_BYTES_IN_MEMORY).into()));
        (
            Reply {
                runtime: self.0.runtime.clone(),
                unsent: Some((request, upload.clone())),
                response: None,
                chunk: Bytes::new(),
            },
            upload,
        )
    }
}

impl Http for Carrier {
    type Headers = Cursor<String>;
    type ResponseBody = BufReader<Reply>;
    type PostBody = Upload;

    fn get(
        &mut self,
        url: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix_error::Result<GetResponse<Self::Headers, Self::ResponseBody>> {
        let mut body = BufReader::new(self.reply(Method::GET, url, headers).0);
        body.fill_buf().map_err(|cause| gix_error::message!("{cause}").raise())?;
        let kind =
            body.get_ref().response.as_ref().and_then(|it| it.headers().get("content-type")?.to_str().ok());
        Ok(GetResponse {
            headers: Cursor::new(format!("content-type: {}\n", kind.unwrap_or_default())),
            body,
        })
    }

    /// The host has shown that it speaks git, so the type of its answer is not looked at again.
    fn post(
        &mut self,
        url: &str,
        _: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _: PostBodyDataKind,
    ) -> gix_error::Result<PostResponse<Self::Headers, Self::ResponseBody, Upload>> {
        let ((reply, post_body), service) =
            (self.reply(Method::POST, url, headers), url.rsplit('/').next().unwrap_or_default());
        let headers = Cursor::new(format!("content-type: application/x-{service}-result\n"));
        Ok(PostResponse { post_body, headers, body: BufReader::new(reply) })
    }

    fn configure(&mut self, _: &dyn std::any::Any) -> gix_error::Result {
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Reply {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let broken = |error: reqwest::Error| io::Error::other(failed(error).to_string());
        if let Some((request, upload)) = self.unsent.take() {
            let request = match upload.0.replace(SpooledTempFile::new(0)).into_inner() {
                SpooledData::InMemory(body) => request.body(body.into_inner()),
                SpooledData::OnDisk(mut file) => {
                    let len = file.stream_position()?;
                    file.rewind()?;
                    request.header("content-length", len).body(tokio::fs::File::from_std(file))
                }
            };
            self.response =
                Some(accepted(self.runtime.block_on(async { request.send().await }).map_err(broken)?)?);
        }
        while self.chunk.is_empty() {
            let Some(response) = &mut self.response else { return Ok(0) };
            let Some(chunk) = self.runtime.block_on(response.chunk()).map_err(broken)? else { return Ok(0) };
            self.chunk = chunk;
        }
        let len = bytes.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut bytes[..len]);
        Ok(len)
    }
}

fn accepted(response: Response) -> io::Result<Response> {
    let meaning = match response.status().as_u16() {
        200 => return Ok(response),
        300..=399 => ", so it has moved; give its new address",
        401 => ", so its token is missing, wrong or expired",
        403 => ", so its token may not do this, or a rate limit is reached",
        404 => ", so the repository is not there, or its token may not see it",
        _ => "",
    };
    Err(io::Error::other(format!("it answers {}{meaning}", response.status())))
}
