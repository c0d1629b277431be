use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use colony::Problem;
use githost::{Error, Kind, Object, ObjectId, Objects};
use parking_lot::Mutex;

use agents::git::{Git, not_installed};

/// The objects of any repository that git can open, however it stores them.
pub struct RepositoryObjects {
    child: Child,
    checks_ids: bool,
    pipes: Mutex<Option<(ChildStdin, BufReader<ChildStdout>)>>,
}

impl RepositoryObjects {
    pub fn open(git: &Git) -> Result<Self, Problem> {
        // A replace ref would show a forged commit under a sound one's id.
        let mut command = git.command(["--no-replace-objects", "cat-file", "--batch"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(not_installed)?;
        Ok(Self {
            pipes: Mutex::new(child.stdin.take().zip(child.stdout.take().map(BufReader::new))),
            child,
            checks_ids: true,
        })
    }

    /// Takes git's word for each object's id, which halves the cost of reading.
    pub fn trusting(mut self) -> Self {
        self.checks_ids = false;
        self
    }

    fn ask(&self, id: ObjectId) -> io::Result<Option<Object>> {
        let mut pipes = self.pipes.lock();
        let (questions, answers) = pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        answers.read_line(&mut header)?;
        let (kind, len) = match header.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => return Ok(None),
            [_, kind, len] => Kind::from_name(kind.as_bytes()).zip(len.parse::<usize>().ok()),
            _ => None,
        }
        .ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut data = vec![0; len + 1];
        answers.read_exact(&mut data)?;
        data.pop();
        Ok(Some(Object { kind, data: data.into() }))
    }
}

impl Objects for RepositoryObjects {
    fn find(&self, id: ObjectId) -> githost::Result<Option<Object>> {
        let found = self.ask(id).map_err(|cause| Error::Invalid(format!("git cannot read {id}: {cause}")))?;
        match &found {
            // Git does not check this when it only reads.
            Some(object) if self.checks_ids && ObjectId::of(object.kind, &object.data)? != id => {
                Err(Error::Invalid(format!("the object stored as {id} has another id; run `git fsck`")))
            }
            _ => Ok(found),
        }
    }
}

impl Drop for RepositoryObjects {
    fn drop(&mut self) {
        self.pipes.get_mut().take();
        let _ = self.child.wait();
    }
}
