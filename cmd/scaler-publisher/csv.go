package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/scaler/scaler/internal/front/cli"
	"github.com/scaler/scaler/pkg/events"
)

// csv writes records in which no cell is a formula. The numbers are never negative, and so stay numbers.
func (p *printer) csv(records [][]string) {
	for _, record := range records {
		for i, cell := range record {
			// Where lists are separated by semicolons, a spreadsheet begins a new cell after each, quoted or not.
			parts := strings.Split(cli.Printable(cell), ";")
			for j, part := range parts {
				if text := strings.TrimLeft(part, ` "`); text != "" && strings.ContainsRune("=+-@", rune(text[0])) {
					parts[j] = "'" + part
				}
			}
			record[i] = strings.Join(parts, ";")
		}
	}
	p.fault = cmp.Or(p.fault, csv.NewWriter(p.out).WriteAll(records))
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func usageRecords(usage events.Usage) [][]string {
	records := [][]string{{"key", "nodeSeconds", "cost"}}
	for _, row := range usage.Rows {
		records = append(records, []string{row.Key, decimal(row.NodeSeconds), decimal(row.Cost)})
	}
	return records
}

// focusRecords has the columns that FOCUS 1.2 makes mandatory. A row may span clouds, so scaler stands as the provider.
func focusRecords(usage events.Usage, f usageFlags, namespace events.Namespace) [][]string {
	since, until := usage.Since.Format(time.RFC3339), usage.Until.Format(time.RFC3339)
	record := func(row events.UsageRow) (names, values []string) {
		var tags []byte
		if row.Key != events.UsageBase && row.Key != events.UsageIdle && row.Key != events.UsageNone {
			tags, _ = json.Marshal(map[string]string{strings.TrimPrefix(f.By, "label:"): row.Key}) // text always encodes
		}
		cost := decimal(row.Cost)
		for _, column := range [][2]string{
			{"BilledCost", cost}, {"EffectiveCost", cost}, {"ListCost", cost}, {"ContractedCost", cost},
			{"BillingAccountId", string(namespace)}, {"BillingAccountName", string(namespace)}, {"BillingCurrency", f.currency},
			{"BillingPeriodStart", since}, {"BillingPeriodEnd", until}, {"ChargePeriodStart", since}, {"ChargePeriodEnd", until},
			{"ChargeCategory", "Usage"}, {"ChargeClass", ""}, {"ChargeDescription", fmt.Sprintf("Estimated cost of machine time for %s %s", f.By, row.Key)},
			{"InvoiceIssuerName", "scaler"}, {"ProviderName", "scaler"}, {"PublisherName", "scaler"},
			{"PricingQuantity", strconv.FormatFloat(hours(row.NodeSeconds), 'f', 9, 64)}, {"PricingUnit", "Hours"},
			{"ServiceCategory", "Compute"}, {"ServiceName", "scaler"}, {"Tags", string(tags)}, {"x_Key", row.Key},
		} {
			names, values = append(names, column[0]), append(values, column[1])
		}
		return names, values
	}
	names, _ := record(events.UsageRow{})
	records := [][]string{names}
	for _, row := range usage.Rows {
		_, values := record(row)
		records = append(records, values)
	}
	return records
}
