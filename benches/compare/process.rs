//! A server under measurement: its core, its CPU time and its memory, read from `/proc`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

/// What doorward must stay within, whatever it is put through.
pub const MAX_MEMORY_MB: f64 = 256.0;

pub struct Server {
    pub address: SocketAddr,
    child: Child,
    log: PathBuf,
}

impl Server {
    /// Returns once `address` accepts connections.
    pub fn start(mut command: Command, address: SocketAddr, log: PathBuf) -> Result<Self> {
        let output = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let mut server = Self { address, child, log };
        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            if server.child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                return Err(server.explain(&anyhow!("{command:?} did not start")));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(server)
    }

    /// Runs `work`, and returns the CPU time that all the server's threads took meanwhile.
    pub fn cpu_during<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let (threads_before, ticks_before) = (self.thread_nanos()?, self.ticks()?);
        let outcome = work()?;
        let (threads, ticks) = (self.thread_nanos()?, self.ticks()?);
        let exact = threads.iter().map(|(id, ns)| ns.saturating_sub(*threads_before.get(id).unwrap_or(&0)));
        // A thread that has ended is only in the process's coarse total: two fields, each rounded.
        let at_least = (ticks - ticks_before).saturating_sub(2) * NANOS_PER_TICK;
        self.wait_until_quiet()?;
        Ok((outcome, Duration::from_nanos(exact.sum::<u64>().max(at_least))))
    }

    /// The CPU time of the threads that it has now. Unlike [`Self::cpu_during`], this does not wait.
    pub fn cpu_so_far(&self) -> Result<Duration> {
        Ok(Duration::from_nanos(self.thread_nanos()?.values().sum()))
    }

    pub fn resident_mb(&self) -> Result<f64> {
        megabytes(&self.proc(), "VmRSS")
    }

    pub fn peak_mb(&self) -> Result<f64> {
        megabytes(&self.proc(), "VmHWM")
    }

    pub fn hang_up(&self) -> Result<()> {
        run(Command::new("kill").args(["-HUP", &self.child.id().to_string()])).map(drop)
    }

    /// `error`, followed by the end of the server's log.
    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        anyhow!("{error:#}\nThe log ends:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"))
    }

    /// Work on the requests that a run abandoned must not spill into the next.
    fn wait_until_quiet(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let before = self.ticks()?;
            std::thread::sleep(Duration::from_millis(100));
            if self.ticks()? == before {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "the server stays busy without traffic");
        }
    }

    fn thread_nanos(&self) -> Result<HashMap<OsString, u64>> {
        let threads = fs::read_dir(self.proc().join("task"))?.flatten().filter_map(|thread| {
            let schedstat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), schedstat.split(' ').next()?.parse().ok()?))
        });
        Ok(threads.collect())
    }

    fn ticks(&self) -> Result<u64> {
        let stat = fs::read_to_string(self.proc().join("stat"))?;
        let (_, after_name) = stat.rsplit_once(") ").context("malformed /proc/PID/stat")?;
        let user_and_system = after_name.split(' ').skip(11).take(2);
        Ok(user_and_system.map(str::parse::<u64>).sum::<Result<_, _>>()?)
    }

    fn proc(&self) -> PathBuf {
        format!("/proc/{}", self.child.id()).into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// CPU lists in the form `taskset` takes.
pub struct Cores {
    pub proxy: String,
    pub load: String,
    pub all: String,
}

impl Cores {
    /// Keeps the last core for the proxy, and moves this process and its future children to the first.
    pub fn divide() -> Result<Self> {
        let all = field(Path::new("/proc/self/status"), "Cpus_allowed_list")?;
        let bounds: Vec<_> = all.split([',', '-']).collect();
        let [load, .., proxy] = bounds[..] else { bail!("the benchmark needs two cores") };
        let pid = std::process::id().to_string();
        run(Command::new("taskset").args(["--all-tasks", "--pid", "--cpu-list", load, &pid]))?;
        Ok(Self { proxy: proxy.into(), load: load.into(), all })
    }
}

pub fn pinned(cores: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", cores]).arg(program);
    command
}

/// Runs a command that must succeed, and returns what it printed on both streams.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?} failed:\n{printed}");
    Ok(printed)
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// The value of a `name: value` line.
pub fn field(file: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(line.with_context(|| format!("{} has no {name}", file.display()))?.1.trim().to_owned())
}

fn megabytes(process: &Path, name: &str) -> Result<f64> {
    Ok(field(&process.join("status"), name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

const PATIENCE: Duration = Duration::from_secs(30);
/// Linux reports times to programs in hundredths of a second, whatever its own tick.
const NANOS_PER_TICK: u64 = 10_000_000;
