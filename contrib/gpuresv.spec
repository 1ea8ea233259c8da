# rpmbuild -tb --define 'slurm_source DIR' gpuresv-VERSION.tar.gz
# DIR is the unpacked source of the installed Slurm. configure checks that it is.
%{!?slurm_source:%{error:Name the source of Slurm with --define 'slurm_source DIR'}}
%global slurm_release %(sed -n 's/^ *Version:[[:space:]]*//p' %{slurm_source}/META)

Name:           gpuresv
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        GPU bookings, leases and guarantees for Slurm
License:        GPL-3.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 12
BuildRequires:  make
BuildRequires:  lowdown
BuildRequires:  systemd-rpm-macros
BuildRequires:  slurm-devel = %{slurm_release}
BuildRequires:  cctz-devel
BuildRequires:  pkgconfig(CLI11)
BuildRequires:  pkgconfig(fmt)
BuildRequires:  pkgconfig(jansson) >= 2.14
BuildRequires:  pkgconfig(libcrypto) >= 3
BuildRequires:  pkgconfig(libcurl) >= 7.84
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(munge)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(tomlplusplus)

%description
With gpuresv, users book GPUs or get a lease by running sbatch, and each job
is guaranteed its GPUs until a stated time.

%package controller
Summary:        The daemon and job_submit plugin of gpuresv
Requires:       %{name}-client%{?_isa} = %{version}-%{release}
Requires:       slurm-slurmctld%{?_isa} = %{slurm_release}
Requires(preun): %{name}-node

%description controller
The daemon and the job_submit plugin of gpuresv, for the host of slurmctld.

%package node
Summary:        The SPANK plugin of gpuresv
Requires:       slurm%{?_isa} = %{slurm_release}
Requires:       tzdata

%description node
The SPANK plugin of gpuresv, for every host that runs or submits jobs, and the
manual.

%package client
Summary:        The gpuresv command
Requires:       %{name}-node%{?_isa} = %{version}-%{release}

%description client
The gpuresv command, for hosts where users submit jobs.

%prep
%autosetup

%build
%configure --with-slurm-source=%{slurm_source} --with-unitdir=%{_unitdir} --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install

%post controller
%systemd_post gpuresvd.service

%preun controller
if [ "$1" = 0 ]; then
    %{_libexecdir}/%{name}/refuse-removal job_submit || exit 1
fi
%systemd_preun gpuresvd.service

%postun controller
%systemd_postun_with_restart gpuresvd.service

%preun node
if [ "$1" = 0 ]; then
    %{_libexecdir}/%{name}/refuse-removal spank
fi

%files controller
%{_sbindir}/gpuresvd
%{_libdir}/slurm/job_submit_gpuresv.so
%{_unitdir}/gpuresvd.service
%{_mandir}/man5/gpuresv.toml.5*
%{_mandir}/man8/gpuresvd.8*

%files node
%license COPYING
%{_libdir}/slurm/spank_gpuresv.so
%{_libexecdir}/%{name}
%{_docdir}/%{name}
%{_mandir}/man7/spank_gpuresv.7*

%files client
%{_bindir}/gpuresv
%{_datadir}/bash-completion/completions/gpuresv.bash
%{_mandir}/man1/gpuresv.1*
