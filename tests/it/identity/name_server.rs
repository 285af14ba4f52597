//! A DNS server on loopback.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::{Name, Record};
use parking_lot::Mutex;
use tokio::net::UdpSocket;
use tokio::task::JoinHandle;

pub struct NameServer {
    pub address: SocketAddr,
    asked: Arc<Mutex<Vec<Name>>>,
    server: JoinHandle<()>,
}

impl NameServer {
    /// Answers from `zone`, except for the names that have a fault.
    pub async fn start(zone: Vec<Record>, faults: HashMap<Name, Fault>) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, asked) = (socket.local_addr().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let log = asked.clone();
        let server = tokio::spawn(async move {
            let mut packet = [0; 1500];
            while let Ok((length, peer)) = socket.recv_from(&mut packet).await {
                let mut message = Message::from_vec(&packet[..length]).unwrap().into_response();
                let query = message.queries[0].clone();
                log.lock().push(query.name.clone());
                let answers =
                    zone.iter().filter(|r| r.name == query.name && r.record_type() == query.query_type);
                message.add_answers(answers.cloned());
                let fault = faults.get(&query.name);
                if message.answers.is_empty() {
                    message.metadata.response_code =
                        fault.map_or(ResponseCode::NXDomain, |_| ResponseCode::ServFail);
                }
                let reply = match fault {
                    Some(Fault::Garbage) => packet[..2].iter().copied().chain([0xff; 1400]).collect(),
                    Some(Fault::Silence) => continue,
                    Some(Fault::ServerFailure) | None => message.to_vec().unwrap(),
                };
                socket.send_to(&reply, peer).await.unwrap();
            }
        });
        Self { address, asked, server }
    }

    /// Every name that it has been asked about.
    pub fn asked(&self) -> Vec<Name> {
        self.asked.lock().clone()
    }
}

impl Drop for NameServer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

pub enum Fault {
    ServerFailure,
    Garbage,
    Silence,
}
