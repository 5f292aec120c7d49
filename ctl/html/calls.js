// @ts-check
// A stat's slow calls, from what calls.c wrote: a list, and the timeline of the one that is chosen.

const SCOPE_SIZE = 12;
const CHILD_SIZE = 7;
const TAGS_LISTED = 6;

/** @type {WeakMap<Element, SlowCalls>} */
const slowCallsByFigure = new WeakMap();

/** @type {(numbers: number[]) => Spent} */
const readSpent = ([elapsed, watched, off, waiting, asleep]) =>
	({ elapsed, isWatched: Boolean(watched), off, waiting, asleep });

/**
 * @param {HTMLElement} source
 * @param {string[]} names
 * @returns {Scope[]} the call itself first
 */
function readScopes({ dataset }, names) {
	/** @type {Scope[]} */
	const open = [];
	const scopes = records(dataset.scopes, SCOPE_SIZE)
		.map(([depth, name, syscall, start, cycles, usual, estimated, ...times]) => {
			const parent = open[depth - 1];

			open[depth] = { name: names[name], syscall: names[syscall], start, cycles, usual,
				isEstimate: Boolean(estimated), tags: [], parent, children: [], ...readSpent(times) };
			parent?.children.push(open[depth]);
			return open[depth];
		});

	for (const [scope, text] of records(dataset.tags, 2))
		scopes[scope].tags.push(names[text]);
	return scopes;
}

class SlowCalls {
	place = -1;

	/** @param {HTMLElement} figure */
	constructor(figure) {
		this.clock = figure.dataset.clock;
		this.names = all(figure, '.names li').map(item => item.textContent ?? '');
		this.calls = all(figure, '[data-scopes]')
			.map(source => ({ source, scopes: readScopes(source, this.names) }));
		this.list = Object.assign(add(figure, 'div', 'calls'),
			{ tabIndex: 0, role: 'listbox', ariaLabel: 'Slow calls' });
		this.rows = this.calls.map(({ source, scopes }, i) =>
			Object.assign(this.addRow(source, scopes), { id: `${figure.id}-${i + 1}` }));
		this.chosen = add(figure, 'div', 'chosen');
		this.addLegend(add(figure, 'p', 'legend'));
		add(figure, 'p', 'keys', 'A click or Enter zooms in, and Esc out. Arrows move.');
		this.rows.forEach((row, i) => row.addEventListener('click', () => this.choose(i)));
		onKeys(this.list, {
			ArrowUp: () => this.choose(this.place - 1),
			ArrowDown: () => this.choose(this.place + 1),
			Home: () => this.choose(0),
			End: () => this.choose(Infinity),
		});
	}

	/**
	 * @param {HTMLElement} source
	 * @param {Scope[]} scopes
	 */
	addRow(source, scopes) {
		const row = Object.assign(add(this.list, 'div'), { role: 'option', ariaSelected: 'false' });
		const [call] = scopes, longest = this.calls[0].scopes[0];

		add(row, 'span', 'took', formatTime(call.elapsed));

		const shares = add(row, 'span', 'shares');

		shares.style.width = cssPercent(call.elapsed / (longest.elapsed || 1));
		paintShares(shares, call, 'right');
		add(row, 'span', 'why', textOf(source, '.cause'));
		add(row, 'span', 'tags', formatTags([...new Set(scopes.flatMap(scope => scope.tags))].slice(0, TAGS_LISTED)));
		add(row, 'span', 'when', textOf(source, 'time'));
		return row;
	}

	/** @param {HTMLElement} legend */
	addLegend(legend) {
		const scopes = this.calls.flatMap(call => call.scopes);
		const seen = new Set(scopes.flatMap(statesOf).map(([state]) => String(state)));

		for (const [state, colour] of Object.entries(STATE_COLOURS).filter(([state]) => seen.has(state))) {
			const key = add(legend, 'span');

			add(key, 'i').style.background = colour;
			key.append(state);
		}
		legend.append(seen.size ? 'Each fills its share of a scope\'s height.'
			: 'Time waiting and asleep was not measured.');
	}

	/** @param {HTMLElement} source of a call that outran the ring */
	addTotals({ dataset }) {
		add(this.chosen, 'p', 'outran', 'This call outran the ring, or abandoned some scopes: the timeline lacks ' +
			`${counted(Number(dataset.leftOut), 'scope')}.${dataset.children ? ' These totals are exact.' : ''}`);
		if (!dataset.children)
			return;

		const table = add(add(this.chosen, 'div', 'totals'), 'table');
		/** @type {(tag: 'th' | 'td', texts: string[]) => void} */
		const addLine = (tag, texts) => {
			const line = add(table, 'tr');

			texts.forEach((text, i) => add(line, tag, i ? '' : 'text', text));
		};

		addLine('th', ['directly inside', 'calls', this.clock === 'ticks' ? 'elapsed' : 'running', 'waiting', 'asleep']);
		for (const [, name, count, total, watched, waiting, asleep] of
			records(dataset.children, CHILD_SIZE).sort(([a], [b]) => b - a))
			addLine('td', [this.names[name], count.toLocaleString('en'), this.names[total],
				...[waiting, asleep].map(ns => watched ? formatTime(ns) : '')]);
	}

	/** @param {number} wanted */
	choose(wanted) {
		const place = clamp(wanted, 0, this.calls.length - 1), row = this.rows[place];
		const { source, scopes } = this.calls[place];

		if (place === this.place)
			return;
		this.rows[this.place]?.setAttribute('aria-selected', 'false');
		row.setAttribute('aria-selected', 'true');
		this.list.setAttribute('aria-activedescendant', row.id);
		this.list.scrollTop = clamp(this.list.scrollTop,
			row.offsetTop + row.offsetHeight - this.list.clientHeight, row.offsetTop);
		this.place = place;
		this.chosen.replaceChildren(...all(source, 'p').map(line => line.cloneNode(true)));
		drawTimeline(add(this.chosen, 'div'), scopes[0], scopes[Number(source.dataset.culprit)]);
		if (source.dataset.leftOut)
			this.addTotals(source);
	}
}

/** @param {HTMLElement} figure */
function drawSlowCalls(figure) {
	if (!figure.querySelector('[data-scopes]'))
		return;

	const calls = new SlowCalls(figure);

	slowCallsByFigure.set(figure, calls);
	calls.choose(0);
}

/**
 * @param {HTMLElement} figure which has been drawn
 * @param {number} place in its list
 */
function showSlowCall(figure, place) {
	slowCallsByFigure.get(figure)?.choose(place);
}
