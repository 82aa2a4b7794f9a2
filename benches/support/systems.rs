//! Queueing servers as processes on loopback, and one client that speaks to each.

use std::{
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{KIB, Outcome};

const PATIENCE: Duration = Duration::from_secs(120);
const BODY: [u8; KIB] = [b'x'; KIB];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Plexq,
    Redis,
    Nats,
    Beanstalkd,
}

/// It is killed when dropped.
pub struct Running {
    pub system: System,
    pub child: Child,
    pub port: u16,
    /// plexq's.
    pub http_port: u16,
    /// What plexq's clients ask for. With none they share a member, and with the group's name they take all three.
    pub host: &'static str,
}

pub struct Client {
    system: System,
    stream: BufReader<TcpStream>,
    line: String,
    put: Vec<u8>,
    /// The subject on which NATS answers this client alone.
    inbox: String,
}

fn free_port() -> Outcome<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

impl System {
    pub const ALL: [Self; 4] = [Self::Plexq, Self::Redis, Self::Nats, Self::Beanstalkd];

    /// With `durable`, each syncs before it acknowledges a put. plexq always does, and has its default three members.
    pub fn start(self, directory: &Path, durable: bool) -> Outcome<Running> {
        let port = free_port()?;
        let http_port = free_port()?;
        let either =
            |with: &'static str, without: &'static str| if durable { with } else { without };
        let (program, arguments) = match self {
            Self::Plexq => {
                let size = "--set layouts.mixed.structures.APP1.size=64GiB";
                (
                    env!("CARGO_BIN_EXE_plexq"),
                    format!(
                        "serve --dir data --stomp 127.0.0.1:{port} --http 127.0.0.1:{http_port} {size}"
                    ),
                )
            }
            Self::Redis => {
                let sync = either("always", "no");
                (
                    "redis-server",
                    format!(
                        "--bind 127.0.0.1 --port {port} --save '' --appendonly yes --appendfsync {sync}"
                    ),
                )
            }
            Self::Nats => {
                let settings = format!(
                    "jetstream {{ store_dir: data, sync_interval: {} }}",
                    either("always", "2m")
                );
                std::fs::write(directory.join("nats.conf"), settings)?;
                (
                    "nats-server",
                    format!("-c nats.conf -a 127.0.0.1 -p {port}"),
                )
            }
            Self::Beanstalkd => (
                "beanstalkd",
                format!("-l 127.0.0.1 -p {port} -b . {}", either("-f0", "-F")),
            ),
        };
        let mut command = Command::new(program);
        command
            .args(shlex::split(&arguments).ok_or("unbalanced quotes")?)
            .current_dir(directory);
        let child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| format!("{program}: {error}"))?;
        Ok(Running {
            system: self,
            child,
            port,
            http_port,
            host: "",
        })
    }

    /// A persistent message of 1 KiB, whose acknowledgement is asked for.
    fn put_request(self, inbox: &str) -> Vec<u8> {
        let (head, tail) = match self {
            Self::Plexq => (
                "SEND\ndestination:/queue/PAY.IN\npersistent:true\nreceipt:1\ncontent-length:1024\n\n",
                "\0",
            ),
            Self::Redis => ("*3\r\n$5\r\nRPUSH\r\n$1\r\nq\r\n$1024\r\n", "\r\n"),
            Self::Nats => ("PUB q inbox 1024\r\n", "\r\n"),
            Self::Beanstalkd => ("put 0 0 60 1024\r\n", "\r\n"),
        };
        [
            head.replace("inbox", inbox).as_bytes(),
            &BODY,
            tail.as_bytes(),
        ]
        .concat()
    }
}

impl Running {
    /// Tries until the server has started and has its data.
    pub async fn connect(&self) -> Outcome<Client> {
        let began = Instant::now();
        loop {
            match Client::greet(self).await {
                Err(_) if began.elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(1)).await
                }
                outcome => return outcome,
            }
        }
    }

    pub fn http(&self, path: &str) -> Outcome<String> {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        Ok(agent
            .get(format!("http://127.0.0.1:{}{path}", self.http_port))
            .call()?
            .body_mut()
            .read_to_string()?)
    }

    /// How many messages are on the queue.
    pub async fn depth(&self, client: &mut Client) -> Outcome<u64> {
        let (text, key) = match self.system {
            System::Plexq => (self.http("/plexq/v1/status")?, "\"depth\":"),
            System::Redis => (client.ask("LLEN q\r\n").await?, ":"),
            System::Nats => (
                client
                    .ask("PUB $JS.API.STREAM.INFO.Q inbox 0\r\n\r\n")
                    .await?,
                "\"messages\":",
            ),
            System::Beanstalkd => (client.ask("stats\r\n").await?, "current-jobs-ready: "),
        };
        let (_, rest) = text
            .split_once(key)
            .ok_or_else(|| format!("no depth in {text}"))?;
        Ok(rest
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap_or_default()
            .parse()?)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Client {
    async fn greet(
        &Running {
            system, port, host, ..
        }: &Running,
    ) -> Outcome<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let inbox = format!("inbox{}", stream.local_addr()?.port());
        let put = system.put_request(&inbox);
        let line = String::new();
        let mut client = Self {
            system,
            stream: BufReader::new(stream),
            line,
            put,
            inbox,
        };
        let (greeting, expected) = match system {
            System::Plexq => (
                format!("CONNECT\naccept-version:1.2\nhost:{host}\n\n\0"),
                "CONNECTED",
            ),
            System::Redis => ("LLEN q\r\n".to_owned(), ":"),
            System::Nats => {
                let stream =
                    r#"{"name":"Q","subjects":["q"],"retention":"workqueue","storage":"file"}"#;
                let create = format!(
                    "PUB $JS.API.STREAM.CREATE.Q inbox {}\r\n{stream}\r\n",
                    stream.len()
                );
                (
                    format!("CONNECT {{\"verbose\":false}}\r\nSUB inbox 1\r\n{create}"),
                    "\"state\"",
                )
            }
            System::Beanstalkd => ("use default\r\n".to_owned(), "USING"),
        };
        client.send(client.addressed(&greeting)).await?;
        client.expect(expected).await.map(|()| client)
    }

    fn addressed(&self, request: &str) -> String {
        request.replace("inbox", &self.inbox)
    }

    pub async fn send(&mut self, request: impl AsRef<[u8]>) -> Outcome {
        Ok(self.stream.write_all(request.as_ref()).await?)
    }

    pub async fn ask(&mut self, request: &str) -> Outcome<String> {
        self.send(self.addressed(request)).await?;
        self.expect("").await.map(|()| self.line.clone())
    }

    /// Reads one answer, which must hold `wanted`.
    pub async fn expect(&mut self, wanted: &str) -> Outcome {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        let end = if self.system == System::Plexq {
            0
        } else {
            b'\n'
        };
        loop {
            bytes.clear();
            self.stream.read_until(end, &mut bytes).await?;
            match self.system {
                System::Nats if bytes.starts_with(b"PING") => self.send("PONG\r\n").await?,
                System::Nats if bytes.starts_with(b"INFO") => {}
                _ => break,
            }
        }
        if [&b"$"[..], b"MSG ", b"OK ", b"RESERVED "]
            .iter()
            .any(|start| bytes.starts_with(start))
        {
            let length: u64 = str::from_utf8(&bytes)?
                .trim_end()
                .rsplit([' ', '$'])
                .next()
                .unwrap_or_default()
                .parse()?;
            (&mut self.stream)
                .take(length + 2)
                .read_to_end(&mut bytes)
                .await?;
        }
        self.line = String::from_utf8(bytes)?;
        match !self.line.is_empty()
            && self.line.contains(wanted)
            && !self.line.contains("\"error\"")
        {
            true => Ok(()),
            false => Err(format!("{:?} answered {:?}", self.system, self.line).into()),
        }
    }

    /// Sends `count` puts together, and waits for every acknowledgement.
    pub async fn put(&mut self, count: usize) -> Outcome {
        for _ in 0..count {
            self.stream.write_all(&self.put).await?;
        }
        let acknowledgement = match self.system {
            System::Plexq => "RECEIPT",
            System::Redis => ":",
            System::Nats => "\"seq\"",
            System::Beanstalkd => "INSERTED",
        };
        for _ in 0..count {
            self.expect(acknowledgement).await?;
        }
        Ok(())
    }

    /// Loads the queue as fast as the protocol allows, in thousands.
    pub async fn fill(&mut self, messages: usize) -> Outcome {
        for _ in 0..messages / 1000 {
            if self.system == System::Plexq {
                let put = [
                    b"SEND\ndestination:/queue/PAY.IN\npersistent:true\ntransaction:t\n\n",
                    &BODY[..],
                    b"\0",
                ]
                .concat();
                self.send(
                    [
                        b"BEGIN\ntransaction:t\n\n\0",
                        &*put.repeat(1000),
                        b"COMMIT\ntransaction:t\nreceipt:1\n\n\0",
                    ]
                    .concat(),
                )
                .await?;
                self.expect("RECEIPT").await?;
            } else {
                self.put(1000).await?;
            }
        }
        Ok(())
    }

    /// Acknowledges the STOMP message that was read last.
    pub async fn acknowledge(&mut self) -> Outcome {
        let id = self
            .line
            .lines()
            .find_map(|line| line.strip_prefix("ack:"))
            .ok_or("no message awaits an ACK")?;
        self.send(format!("ACK\nid:{id}\n\n\0")).await
    }

    /// Receives one message, and checks its body.
    pub async fn receive(&mut self) -> Outcome {
        let request = match self.system {
            System::Plexq => {
                "SUBSCRIBE\ndestination:/queue/PAY.IN\nid:1\nack:client-individual\n\n\0"
            }
            System::Redis => "LPOP q\r\n",
            System::Nats => {
                let consumer =
                    r#"{"stream_name":"Q","config":{"durable_name":"C","ack_policy":"explicit"}}"#;
                self.ask(&format!(
                    "PUB $JS.API.CONSUMER.DURABLE.CREATE.Q.C inbox {}\r\n{consumer}\r\n",
                    consumer.len()
                ))
                .await?;
                "PUB $JS.API.CONSUMER.MSG.NEXT.Q.C inbox 0\r\n\r\n"
            }
            System::Beanstalkd => "reserve\r\n",
        };
        self.send(self.addressed(request)).await?;
        self.expect(str::from_utf8(&BODY)?).await
    }
}

/// Puts a second from `clients` connections, each of which awaits every put.
pub async fn awaited_puts(server: &Running, clients: usize, span: Duration) -> Outcome<f64> {
    let mut connections = Vec::new();
    for _ in 0..clients {
        connections.push(server.connect().await?);
    }
    let began = Instant::now();
    let load = |mut client: Client| async move {
        let mut puts = 0_u32;
        while began.elapsed() < span {
            puts += client.put(1).await.map(|()| 1)?;
        }
        Outcome::Ok(puts)
    };
    let counts = connections
        .into_iter()
        .map(load)
        .collect::<tokio::task::JoinSet<_>>()
        .join_all()
        .await;
    Ok(f64::from(counts.into_iter().sum::<Outcome<u32>>()?) / began.elapsed().as_secs_f64())
}
