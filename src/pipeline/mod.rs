//! The path of an agent's request, shared by the proxy, forward-auth and `explain`.
