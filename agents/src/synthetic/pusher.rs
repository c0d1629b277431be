use colony::Problem;
use githost::pack::{Encoder, Form};
use githost::wire::pkt::{self, Band, Packet, Packets};
use githost::{Additions, ObjectId};

/// Pushes over smart HTTP on a connection of its own, with the two requests that git makes.
pub struct Pusher {
    pub http: reqwest::Client,
    /// The repository's address.
    pub url: String,
    pub token: String,
}

impl Pusher {
    /// Pushes `head` to the branch `main`, and returns what the server said to the user.
    pub async fn push(&self, head: ObjectId, objects: &Additions) -> Result<String, Problem> {
        self.send(self.http.get(format!("{}/info/refs?service=git-receive-pack", self.url))).await?;

        let mut request = Packets::default();
        request
            .line(format_args!("{} {head} refs/heads/main\0 report-status-v2 side-band-64k", ObjectId::NULL))
            .flush();
        let mut pack = Encoder::new(objects.objects().len())?;
        for (_, object) in objects.objects() {
            pack.add(Form::Whole(object.kind), &object.data);
        }
        request.0.extend(pack.finish()?);
        let post = self.http.post(format!("{}/git-receive-pack", self.url));
        let reply = self
            .send(post.header("content-type", "application/x-git-receive-pack-request").body(request.0))
            .await?;

        let (mut rest, mut said) = (&reply[..], Vec::new());
        while let Some((Packet::Data(data), len)) = pkt::parse(rest)? {
            said.extend_from_slice(data.strip_prefix(&[Band::Progress as u8]).unwrap_or_default());
            rest = &rest[len..];
        }
        Ok(String::from_utf8_lossy(&said).into_owned())
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Vec<u8>, Problem> {
        let reply =
            async { request.bearer_auth(&self.token).send().await?.error_for_status()?.bytes().await };
        reply.await.map(Vec::from).map_err(|cause| Problem::server(format!("a push failed: {cause}")))
    }
}
