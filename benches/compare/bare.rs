//! The least a Pingora proxy can do: forward everything, and refuse one path.

use std::net::SocketAddr;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use pingora::http::ResponseHeader;
use pingora::proxy::{ProxyHttp, Session, http_proxy_service};
use pingora::server::Server;
use pingora::server::configuration::ServerConf;
use pingora::upstreams::peer::HttpPeer;

/// What both peers refuse, whatever the policy under test.
pub const REFUSED_PATH: &str = "/account/orders";

pub fn serve(listen: SocketAddr, origin: SocketAddr) -> ! {
    let conf = ServerConf { threads: 1, work_stealing: false, ..ServerConf::default() };
    let mut server = Server::new_with_opt_and_conf(None, conf);
    server.bootstrap();
    let mut service = http_proxy_service(&server.configuration, Bare { origin });
    service.add_tcp(&listen.to_string());
    server.add_service(service);
    server.run_forever()
}

struct Bare {
    origin: SocketAddr,
}

#[async_trait]
impl ProxyHttp for Bare {
    type CTX = ();

    fn new_ctx(&self) {}

    async fn request_filter(&self, session: &mut Session, _: &mut ()) -> pingora::Result<bool> {
        if session.req_header().uri.path() != REFUSED_PATH {
            return Ok(false);
        }
        let mut header = ResponseHeader::build(403, Some(1))?;
        header.insert_header(CONTENT_LENGTH, http::HeaderValue::from_static("10"))?;
        session.write_response_header(Box::new(header), false).await?;
        session.write_response_body(Some(Bytes::from_static(b"Forbidden\n")), true).await?;
        Ok(true)
    }

    async fn upstream_peer(&self, _: &mut Session, _: &mut ()) -> pingora::Result<Box<HttpPeer>> {
        Ok(Box::new(HttpPeer::new(self.origin, false, String::new())))
    }
}
