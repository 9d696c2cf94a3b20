// Loaded into each server under test, which then reports on itself when asked.
process.on('message', (what) => {
  if (what === 'memory') globalThis.gc();
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  const peakRss = 1024 * process.resourceUsage().maxRSS;
  process.send({ rss, heapUsed, peakRss, cpuMs: (user + system) / 1000 });
});
process.on('disconnect', () => process.exit());
