//! Handing the listening sockets to a new process, so that none of them is ever closed.
//!
//! The successor's standard input is a unix socket. Down it go the descriptors, then a line of JSON
//! that says what each is for; back comes one byte once the successor serves. A later version has
//! to understand what an earlier one sends.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use tokio::io::AsyncReadExt;

use super::bind::{ListenerPurpose, ListeningSocket};

/// Runs this process's command line again, and returns the new process's id once it serves.
/// If this fails or is dropped, no such process is left.
pub async fn start_successor(sockets: &[ListeningSocket]) -> anyhow::Result<u32> {
    ensure!(
        std::process::id() != 1,
        "a container ends with its first process; replace the container instead"
    );
    let (channel, far_end) = UnixStream::pair()?;
    send(&channel, sockets)?;
    // By the name it was started under, which leads to the new binary. `current_exe` would be the old one.
    let mut arguments = std::env::args_os();
    let program = arguments.next().context("the command line is empty")?;
    let child = Command::new(&program).args(arguments).env(MARK, "1").stdin(OwnedFd::from(far_end)).spawn();
    let child = child.with_context(|| format!("cannot run {}", program.display()))?;
    let (id, mut candidate) = (child.id(), PendingSuccessor(Some(child)));

    channel.set_nonblocking(true)?;
    match tokio::time::timeout(PATIENCE, tokio::net::UnixStream::from_std(channel)?.read_u8()).await {
        Ok(Ok(_)) => candidate.0 = None,
        Ok(Err(_)) => bail!("the new process ended before it could serve"),
        Err(_) => bail!("the new process was not serving after {} s", PATIENCE.as_secs()),
    }
    Ok(id)
}

fn send(mut channel: &UnixStream, sockets: &[ListeningSocket]) -> anyhow::Result<()> {
    let descriptors: Vec<_> = sockets.iter().map(|listening| listening.socket.as_fd()).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ensure!(ancillary.push(SendAncillaryMessage::ScmRights(&descriptors)), "there are too many listeners");
    sendmsg(channel, &[IoSlice::new(b"\n")], &mut ancillary, SendFlags::empty())?;
    let purposes: Vec<_> = sockets.iter().map(|listening| &listening.purpose).collect();
    Ok(channel.write_all((serde_json::to_string(&purposes)? + "\n").as_bytes())?)
}

/// A successor that has not yet said that it serves.
struct PendingSuccessor(Option<Child>);

impl Drop for PendingSuccessor {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            tokio::task::spawn_blocking(move || child.wait());
        }
    }
}

/// The process that started this one, and serves until it is relieved.
pub struct Predecessor(UnixStream);

impl Predecessor {
    pub fn find() -> io::Result<Option<Self>> {
        let channel = std::env::var_os(MARK).map(|_| io::stdin().as_fd().try_clone_to_owned());
        Ok(channel.transpose()?.map(|channel| Self(channel.into())))
    }

    pub fn sockets(&self) -> anyhow::Result<Vec<ListeningSocket>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::empty())?;
        let Some(RecvAncillaryMessage::ScmRights(descriptors)) = ancillary.drain().next() else {
            bail!("the old process sent no sockets");
        };
        let mut line = String::new();
        BufReader::new(&self.0).read_line(&mut line)?;
        let adopt = |(descriptor, purpose): (OwnedFd, ListenerPurpose)| {
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            Ok(ListeningSocket { socket: descriptor.into(), purpose })
        };
        descriptors.zip(serde_json::from_str::<Vec<ListenerPurpose>>(&line)?).map(adopt).collect()
    }

    /// One that has gone meanwhile needs no telling.
    pub fn relieve(mut self) {
        let _ = self.0.write_all(b"\n");
    }
}

const MARK: &str = "DOORWARD_SUCCESSOR";
/// As many as Linux passes in one message.
const MAX_SOCKETS: usize = 253;
const PATIENCE: Duration = Duration::from_mins(2);
