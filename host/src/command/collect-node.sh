#!/bin/sh
# Collects a node's evidence for podsane into a new folder: address leases, sandboxes and kube-proxy's rules.
# It changes nothing else, and goes on past whatever the node lacks.
#
#   sudo sh collect-node.sh [FOLDER]     FOLDER should be the Node's name, and defaults to the host's
#
# CNI_CONFIG names one more folder of CNI configuration. NODE_ROOT is where the node's files are mounted, as in /host.
set -u

root=${NODE_ROOT:-}
out=${1:-$(uname -n)}

say() { printf '%s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null; }

# save FILE COMMAND...: keeps the output only if it is whole, since a part would pass for the node's state.
save() {
  file=$out/$1
  shift
  if ! has "$1"; then
    say "left out: there is no $1"
  elif ! "$@" >"$file"; then
    say "left out: $* failed"
  elif [ -s "$file" ]; then
    say "collected: $*"
    return 0
  fi
  rm -f "$file"
  return 1
}

# The folders in which host-local may keep its networks: each dataDir of the CNI configuration, then the default.
data_dirs() {
  for config in "${CNI_CONFIG:-/etc/cni/net.d}" /etc/cni/net.d /etc/kubernetes/cni/net.d \
    /var/lib/rancher/k3s/agent/etc/cni/net.d /var/snap/microk8s/current/args/cni-network; do
    cat "$root$config"/*.conflist "$root$config"/*.conf "$root$config"/*.json 2>/dev/null
  done | tr -d '\r\n' | grep -o '"dataDir"[[:space:]]*:[[:space:]]*"/[^"]*"' | cut -d '"' -f 4 | grep -v '/\.\.'
  echo /var/lib/cni/networks
}

# Each lease's path on the node. A network that has moved to another dataDir leaves its old leases behind.
leases() {
  seen=/
  data_dirs | while IFS= read -r data_dir; do
    for network in "$root${data_dir%/}"/*/; do
      name=$(basename "$network")
      case $seen in */"$name"/*) continue ;; esac
      seen=$seen$name/
      for lease in "$network"[0-9]*.*.*.* "$network"*:*:*; do
        if [ -f "$lease" ]; then printf '%s\n' "${lease#"$root"}"; fi
      done
    done
  done
}

copy_lease() {
  mkdir -p "$out${1%/*}" && cp "$root$1" "$out$1" && return
  rm -f "$out$1"
}

names_a_collected_sandbox() { # LEASE_FILE
  id=$(head -n 1 "$1" | tr -d '\r')
  [ -n "$id" ] && grep -qsF -e "\"$id\"" "$out/crictl-pods.json" "$out/crictl-inspectp.json"
}

# One by one, because `crictl inspectp` prints nothing if one of its sandboxes has gone.
inspect_sandboxes() {
  for sandbox in $(crictl pods -q); do
    if inspected=$(crictl inspectp -o json "$sandbox"); then printf '%s\n' "$inspected"; fi
  done
}

# A lease is written before its sandbox is listed, so the leases come first. A second look then drops those that
# ended before the list was made, and adds those of the sandboxes that started meanwhile.
collect_leases_and_sandboxes() {
  first_look=$(leases)
  printf '%s\n' "$first_look" | while IFS= read -r lease; do
    if [ -n "$lease" ]; then copy_lease "$lease"; fi
  done
  if save crictl-pods.json crictl pods -o json; then
    save crictl-inspectp.json inspect_sandboxes
    { printf '%s\n' "$first_look" && leases; } | sort -u | while IFS= read -r lease; do
      if [ -f "$root$lease" ] && names_a_collected_sandbox "$root$lease"; then
        copy_lease "$lease"
      elif [ -f "$out$lease" ] && ! cmp -s "$root$lease" "$out$lease" && ! names_a_collected_sandbox "$out$lease"; then
        rm -f "$out$lease"
      fi
    done
  fi
  if [ -n "$first_look" ]; then say "collected: host-local's leases"; else say "left out: host-local has no leases"; fi
}

collect_proxy_rules() {
  for program in iptables ip6tables; do
    # kube-proxy chooses its own backend, which need not be the one behind the plain name.
    if has "$program-nft-save" && has "$program-legacy-save"; then
      save "$program-nft-save.txt" "$program-nft-save"
      save "$program-legacy-save.txt" "$program-legacy-save"
    else
      save "$program-save.txt" "$program-save"
    fi
  done
  for family in ip ip6; do
    if ! has nft || nft list tables | grep -qx "table $family kube-proxy"; then
      save "nft-$family.json" nft -j list table "$family" kube-proxy
    fi
  done
  # Without the kernel's module, ipvsadm would load it.
  if [ -e "$root/proc/net/ip_vs" ]; then save ipvsadm-Sn.txt ipvsadm -Sn; fi
}

main() {
  # Sandboxes hold their pods' annotations. An old folder would mix in another time's evidence.
  umask 077
  mkdir -- "$out" || exit 1
  out=$(cd -- "$out" && pwd) || exit 1
  collect_leases_and_sandboxes
  collect_proxy_rules
  say "The evidence is in $out. Dump the cluster now, and give podsane both:"
  say "  kubectl get nodes,pods,services,endpoints,endpointslices,events -A -o json --show-managed-fields > cluster.json"
}

# Under `sh -s`, a program that read its input would eat the script.
main </dev/null
