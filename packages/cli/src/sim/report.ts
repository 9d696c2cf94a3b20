/** Renders a run as one self-contained HTML page. */
import type { TimelineSample, ScenarioResult } from '@aoicast/sim';
import { escapeMarkup } from './markup.ts';
import { renderPlot } from './plot.ts';
import type { Conditions } from './setup.ts';
import { describeConditions, describeResult } from './summary.ts';

const STYLE = `
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1.5rem 0 }
th, td { padding: 0.25rem 1.5rem 0.25rem 0; border-bottom: 1px solid #e2e2e2; text-align: left }
td:first-of-type { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
td:last-of-type { color: #555 }
svg { max-width: 100% }`;

export function renderHtmlReport(conditions: Conditions, result: ScenarioResult): string {
  function renderTimelinePlot(
    title: string,
    yLabel: string,
    read: (sample: TimelineSample) => number,
    yCovers?: number[],
  ): string {
    const points = result.timeline.map((sample): [number, number] => [sample.atMs / 1000, read(sample)]);
    return renderPlot({ title, xLabel: 'Simulated time, s', yLabel, series: [{ points }], yCovers });
  }
  const rows = describeResult(result).map((line) => {
    const [measure, value, meaning] = line.map(escapeMarkup);
    return `<tr><th scope="row">${measure}</th><td>${value}</td><td>${meaning}</td></tr>`;
  });
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>aoicast sim</title>
<style>${STYLE}</style>
<h1>aoicast sim</h1>
<p>${describeConditions(conditions).map(escapeMarkup).join('<br>')}</p>
<table>${rows.join('\n')}</table>
${renderTimelinePlot('Seen', '% of pairs within the AOI radius', ({ seen }) => 100 * seen, [99.9, 100])}
${renderTimelinePlot('Upload', 'kB/s per peer', ({ upload }) => upload / 1000)}
${renderTimelinePlot('Links', 'Open links per peer', ({ links }) => links)}
${renderTimelinePlot('New links', 'Opened a second per peer', ({ newLinks }) => newLinks)}
</html>
`;
}
