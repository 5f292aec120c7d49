-- Goes through much of the interpreter: compiling, strings, tables, closures and the collector.
local source = [[
local Queue = {}
Queue.__index = Queue
function Queue.new() return setmetatable({ first = 1, last = 0 }, Queue) end
function Queue:push(item) self.last = self.last + 1; self[self.last] = item end
function Queue:pop() local item = self[self.first]; self[self.first] = nil; self.first = self.first + 1; return item end
local queue, counts, lines = Queue.new(), {}, {}
for i = 1, SIZE do queue:push({ id = i, name = ("item %d"):format(i * 7919 % 101), weight = i / 3 }) end
while queue.first <= queue.last do
	local item = queue:pop()
	for word in item.name:gmatch("%w+") do counts[word] = (counts[word] or 0) + math.floor(item.weight) end
	if item.id % 3 == 0 and not (item.weight > 40 or #item.name < 2) then
		lines[#lines + 1] = item.name:gsub("%d", function(digit) return tostring(9 - tonumber(digit)) end) .. "!"
	end
end
table.sort(lines, function(a, b) return a:upper() < b:upper() end)
repeat table.remove(lines, 1) until #lines < 5
for key, value in pairs(counts) do table.insert(lines, string.pack("s1j", key, value):rep(2):reverse()) end
return select("#", table.concat(lines, ","):byte(1, 20))
]]
for round = 1, 300 do
	local chunk = load((source:gsub("SIZE", 20 + round % 60)))
	load(string.dump(chunk))()
end
