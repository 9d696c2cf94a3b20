import { COLOURS } from './palette.ts';

export const STYLE = `
:host { all: initial; }
* { box-sizing: border-box; }
canvas { display: block; width: 100%; }
.over-game { position: fixed; inset: 0; height: 100%; pointer-events: none; }
.radar { aspect-ratio: 1; margin-top: 8px; }
.plot { height: 32px; border-radius: 4px; background: #ffffff08; }
.radar, .plot { contain: size; }
details {
  position: fixed; top: 12px; right: 12px; z-index: 2147483647;
  width: 248px; max-height: calc(100% - 24px); overflow: auto; padding: 10px 12px;
  border: 1px solid #8fa6ff2b; border-radius: 12px; background: ${COLOURS.background}f0;
  color: ${COLOURS.muted}; font: 12px/1.55 system-ui, sans-serif; color-scheme: dark;
}
details:not([open]) { width: auto; }
summary { color: ${COLOURS.text}; font-weight: 600; cursor: pointer; }
section { margin-top: 8px; }
p { display: flex; gap: 8px; margin: 0; }
p::before { content: ''; flex: none; width: 12px; height: 3px; margin-top: 8px; background: var(--mark); }
b { flex: 1; color: ${COLOURS.text}; font-weight: 600; font-variant-numeric: tabular-nums; text-align: right; }
`;
