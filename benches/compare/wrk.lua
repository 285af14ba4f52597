-- wrk takes more than one request only from a script. It calls these three functions.
-- luacheck: std luajit, globals init request done
---@diagnostic disable: lowercase-global

---@class Totals
---@field requests integer
---@field duration integer
---@field errors table<"connect"|"read"|"write"|"timeout"|"status", integer>

---@class Latency
---@field percentile fun(self: Latency, percent: number): integer

---@type string[]
local requests = {}
---@type boolean[]
local varies = {}
local marker, serial = "", 0

---@param args string[] What to replace in each request; a file of requests, each after its length; the last serial.
function init(args)
  marker, serial = args[1], math.floor(assert(tonumber(args[3])))
  local file = assert(io.open(args[2], "rb"))
  for size in file:lines() do
    table.insert(requests, file:read(math.floor(assert(tonumber(size)))))
    table.insert(varies, requests[#requests]:find(marker) ~= nil)
  end
end

---@return string
function request()
  serial = serial + 1
  local turn = serial % #requests + 1
  if not varies[turn] then return requests[turn] end
  return (requests[turn]:gsub(marker, ("%x:%x"):format(math.floor(serial / 65536), serial % 65536)))
end

---@param run Totals
---@param latency Latency
function done(run, latency)
  local errors = run.errors
  print(('{"requests":%d,"elapsed_us":%d,"p50_us":%d,"p99_us":%d,"refusals":%d,"socket_errors":%d}'):format(
    run.requests, run.duration, latency:percentile(50), latency:percentile(99), errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
